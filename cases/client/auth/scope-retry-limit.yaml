title: The client gives up when no token has enough scope
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  challenge: { scope: "mcp:admin" }
  call_scope: "mcp:admin"
  never_enough: true
steps:
  - expect: { event: challenge, status: 403 }
  - expect: { event: exit }
    proves: auth/step-up-bounded
    otherwise:
      - { expect: { event: authorize, round: 6 }, grade: fail, because: "the client has authorized six times for a scope that it is never given" }
