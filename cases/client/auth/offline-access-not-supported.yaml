title: The client does not ask for offline_access where it is not offered
when: { since: 2026-07-28, transport: http }
subject: authorization
oauth:
  resource_metadata: { scopes_supported: &scopes ["mcp:basic", "mcp:read"] }
  issuer_metadata: { scopes_supported: *scopes }
steps:
  - expect: { event: authorize }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
