title: After a 403 the client asks for the further scope, keeps the one that it had, and calls again
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  open_handshake: true
  challenge: { scope: "mcp:basic" }
  resource_metadata: { scopes_supported: ["mcp:profile"] }
  call_scope: "mcp:write"
steps:
  - expect: { event: challenge, status: 403 }
  - expect: { method: tools/call }
    proves: auth/step-up-attempted
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client did not get more scope and repeat its call" }
