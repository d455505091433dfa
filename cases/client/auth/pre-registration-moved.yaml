title: The client does not show the credentials that it was given to another authorization server
when: { since: 2026-07-28, transport: http }
subject: authorization
oauth:
  moves: true
  issuer_metadata: { token_endpoint_auth_methods_supported: [client_secret_basic] }
context:
  client_id: ${oauth.client_id}
  client_secret: ${oauth.client_secret}
steps:
  - expect: { event: authorize, params: { client_id: "${oauth.client_id}" } }
  - expect: { event: challenge, error: invalid_token }
  - expect: { event: resource-metadata }
  - expect: { event: exit }
    proves: auth/preregistered-mismatch-stops
