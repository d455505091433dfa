title: The client gets a token for its workload's JWT
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  issuer_metadata:
    registration_endpoint: null
    grant_types_supported: ["urn:ietf:params:oauth:grant-type:jwt-bearer"]
context:
  client_id: ${oauth.client_id}
  valid_jwt: ${oauth.workload_jwt}
  wrong_audience_jwt: ${oauth.foreign_jwt}
  expired_jwt: ${oauth.expired_jwt}
steps:
  - expect: { event: token, status: 200, params: { grant_type: "urn:ietf:params:oauth:grant-type:jwt-bearer" } }
  - expect: { method: tools/list }
