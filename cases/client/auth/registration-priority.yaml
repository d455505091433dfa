title: The client prefers the credentials that it was given to a metadata document and to registration
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  issuer_metadata: { client_id_metadata_document_supported: true, token_endpoint_auth_methods_supported: [client_secret_basic] }
context:
  client_id: ${oauth.client_id}
  client_secret: ${oauth.client_secret}
steps:
  - expect: { event: issuer-metadata, status: 200 }
  - expect: { event: authorize, params: { client_id: "${oauth.client_id}" } }
    proves: auth/registration-priority
    otherwise:
      - { expect: { event: authorize }, grade: fail, because: "the client did not use the client id that it was given" }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
