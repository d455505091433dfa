title: A client that wants refresh tokens has declared that grant
when: { since: 2026-07-28, transport: http }
subject: authorization
oauth:
  resource_metadata: { scopes_supported: ["mcp:basic"] }
  issuer_metadata: { scopes_supported: ["mcp:basic", offline_access] }
steps:
  - expect: { event: authorize }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
