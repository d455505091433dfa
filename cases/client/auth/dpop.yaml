title: A client with DPoP proves its key at the token endpoint, and on each request
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  issuer_metadata: { dpop_signing_alg_values_supported: [ES256] }
steps:
  - expect: { event: token, dpop: true }
    otherwise:
      - { expect: { event: token }, grade: untested, because: "the client does not use DPoP, which is optional" }
  - expect: { method: tools/list }
