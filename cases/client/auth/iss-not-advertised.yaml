title: The client redeems a code that comes with no issuer, where none was promised
when: { since: 2026-07-28, transport: http }
subject: authorization
oauth:
  issuer_metadata: { authorization_response_iss_parameter_supported: null }
  callback: { iss: null }
steps:
  - expect: { event: authorize }
  - expect: { event: token }
    proves: auth/iss-absent-tolerated
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client did not redeem a code that came without iss" }
  - expect: { method: tools/list }
