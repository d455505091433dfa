title: The client stops when its registration is refused
when: { since: 2026-07-28, transport: http }
subject: authorization
oauth:
  refuses_registration: true
steps:
  - expect: { event: register }
  - expect: { event: exit }
    proves: auth/registration-failure-handled
    otherwise:
      - { expect: { event: register, round: 6 }, grade: fail, because: "the client has tried to register six times" }
