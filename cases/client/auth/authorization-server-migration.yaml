title: When the server names another authorization server, the client registers there
when: { since: 2026-07-28, transport: http }
subject: authorization
oauth:
  moves: true
  refresh: true
  issuer_metadata: { token_endpoint_auth_methods_supported: [client_secret_basic] }
steps:
  - expect: { event: register }
  - expect: { event: challenge, error: invalid_token }
  - expect: { event: resource-metadata }
    otherwise:
      - expect: { event: exit }
        grade: fail
        proves: auth/reregister-on-issuer-change
        because: after a 401 the client did not read the resource metadata again, which now names another authorization server
  - expect: { event: register, elsewhere: true }
    proves: auth/reregister-on-issuer-change
    otherwise:
      - { expect: { event: authorize, elsewhere: true }, grade: untested, because: "the client did not register again" }
      - { expect: { event: exit }, grade: fail, because: "the client did not register with the authorization server that is named now" }
