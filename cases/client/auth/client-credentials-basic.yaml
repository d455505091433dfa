title: A client that acts for itself gets a token with its secret
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  issuer_metadata:
    registration_endpoint: null
    grant_types_supported: [client_credentials]
    token_endpoint_auth_methods_supported: [client_secret_basic]
context:
  client_id: ${oauth.client_id}
  client_secret: ${oauth.client_secret}
steps:
  - expect: { event: token, status: 200, params: { grant_type: client_credentials } }
  - expect: { method: tools/list }
