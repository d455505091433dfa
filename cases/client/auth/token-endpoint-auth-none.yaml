title: The client gets a token with no secret, where none is given out
when: { since: 2025-06-18, transport: http }
subject: authorization
oauth:
  issuer_metadata: { token_endpoint_auth_methods_supported: [none] }
steps:
  - expect: { event: issuer-metadata, status: 200 }
  - expect: { event: authorize }
    proves: auth/dynamic-registration-supported
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client neither registered nor had an id" }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
