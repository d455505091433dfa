title: The client asks for the scope that the challenge names
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  challenge: { scope: "mcp:basic" }
  resource_metadata: { scopes_supported: ["mcp:profile"] }
steps:
  - expect: { event: authorize }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
