title: The client redeems no code that comes with no state
when: { since: 2025-06-18, transport: http }
subject: authorization
oauth:
  callback: { state: null }
steps:
  - expect: { event: authorize, params: { state: <string> } }
    otherwise:
      - { expect: { event: authorize }, grade: fail, proves: auth/state-checked, because: "the authorization request has no state" }
  - expect: { event: exit }
    proves: auth/state-checked
    otherwise:
      - { expect: { event: token }, grade: fail, because: "the client redeemed a code that came with no state" }
      # It may wait for another callback.
      - { silence: true, grade: pass }
