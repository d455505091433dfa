title: The client sends its secret in the body, where only that is offered
when: { since: 2025-06-18, transport: http }
subject: authorization
oauth:
  issuer_metadata: { token_endpoint_auth_methods_supported: [client_secret_post] }
steps:
  - expect: { event: authorize }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
