title: The client exchanges its ID token at the identity provider, and redeems what it gets there
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  issuer_metadata:
    registration_endpoint: null
    grant_types_supported: ["urn:ietf:params:oauth:grant-type:jwt-bearer"]
    token_endpoint_auth_methods_supported: [client_secret_basic]
    authorization_grant_profiles_supported: ["urn:ietf:params:oauth:grant-profile:id-jag"]
context:
  client_id: ${oauth.client_id}
  client_secret: ${oauth.client_secret}
  idp_client_id: ${oauth.idp_client_id}
  idp_id_token: ${oauth.id_token}
  idp_issuer: ${oauth.elsewhere}
  idp_token_endpoint: ${oauth.elsewhere}/token
steps:
  - expect: { event: token, elsewhere: true }
  - expect: { event: token, status: 200, params: { grant_type: "urn:ietf:params:oauth:grant-type:jwt-bearer" } }
  - expect: { method: tools/list }
