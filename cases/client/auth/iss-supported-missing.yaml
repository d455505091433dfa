title: The client redeems no code that lacks the promised issuer
when: { since: 2026-07-28, transport: http }
subject: authorization
oauth:
  callback: { iss: null }
steps:
  - expect: { event: authorize }
  - expect: { event: exit }
    proves: auth/iss-missing-rejected
    otherwise:
      - { expect: { event: token }, grade: fail, because: "the client redeemed a code that came without the promised iss" }
      # It may wait for another callback.
      - { silence: true, grade: pass }
