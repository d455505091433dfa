title: Without a scope in the challenge, the client asks for all that the server lists
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  resource_metadata: { scopes_supported: ["mcp:basic", "mcp:read", "mcp:write"] }
steps:
  - expect: { event: authorize }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
