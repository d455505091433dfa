title: A client with DPoP takes up the nonce of each server
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  issuer_metadata: { dpop_signing_alg_values_supported: [ES256] }
  dpop_nonce: true
steps:
  - expect: { event: token, dpop: true }
    otherwise:
      - { expect: { event: token }, grade: untested, because: "the client does not use DPoP, which is optional" }
  - expect: { method: <string> }
    proves: auth/dpop-nonce-used
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client gave up when it was asked for a nonce" }
