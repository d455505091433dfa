title: The client uses the credentials that it was given, where it cannot register
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  issuer_metadata: { registration_endpoint: null, token_endpoint_auth_methods_supported: [client_secret_basic] }
context:
  client_id: ${oauth.client_id}
  client_secret: ${oauth.client_secret}
steps:
  - expect: { event: issuer-metadata, status: 200 }
  - expect: { event: token, status: 200 }
    proves: auth/preregistration-supported
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client got no token with the credentials that it was given" }
  - expect: { method: tools/list }
