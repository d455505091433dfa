title: The client finds the endpoints in the metadata at the server's own origin
when: { since: 2025-03-26, until: 2025-03-26, transport: http }
subject: authorization
oauth:
  same_origin: true
  issuer_metadata:
    authorization_endpoint: ${oauth.origin}/oauth/authorize
    token_endpoint: ${oauth.origin}/oauth/token
    registration_endpoint: ${oauth.origin}/oauth/register
steps:
  - expect: { event: challenge }
  - expect: { event: authorize, path: /oauth/authorize }
    proves: auth/metadata-at-server-origin
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client did not use the metadata at the server's origin" }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
