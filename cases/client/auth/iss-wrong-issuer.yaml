title: The client redeems no code that names another issuer
when: { since: 2026-07-28, transport: http }
subject: authorization
oauth:
  callback: { iss: "${oauth.elsewhere}" }
steps:
  - expect: { event: authorize }
  - expect: { event: exit }
    proves: auth/iss-mismatch-rejected
    otherwise:
      - { expect: { event: token }, grade: fail, because: "the client redeemed a code that came with another iss" }
      # It may wait for another callback.
      - { silence: true, grade: pass }
