title: The client goes on when its token has run out, and uses each refresh token once
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  refresh: true
  token: { expires_in: 1 }
  revokes_at: [tools/list, tools/call]
steps:
  - expect: { method: { <one_of>: [initialize, server/discover] } }
  # Some clients refresh only by the clock.
  - wait: 1100ms
  - expect: { method: tools/list }
    proves: auth/client-handles-401
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client gave up when its token was no longer taken" }
  - wait: 1100ms
  - expect: { method: tools/call }
