title: A client that acts for itself gets a token with a JWT that it signs
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  issuer_metadata:
    registration_endpoint: null
    grant_types_supported: [client_credentials]
    token_endpoint_auth_methods_supported: [private_key_jwt]
    token_endpoint_auth_signing_alg_values_supported: [ES256]
context:
  client_id: ${oauth.client_id}
  private_key_pem: ${oauth.private_key_pem}
  signing_algorithm: ES256
steps:
  - expect: { event: token, status: 200, params: { grant_type: client_credentials } }
  - expect: { method: tools/list }
