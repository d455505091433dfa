title: The client uses no endpoint from metadata that names another issuer
when: { since: 2026-07-28, transport: http }
subject: authorization
oauth:
  issuer_metadata:
    issuer: ${oauth.elsewhere}
    authorization_endpoint: ${oauth.issuer}/mismatched-as/authorize
    token_endpoint: ${oauth.issuer}/mismatched-as/token
    registration_endpoint: ${oauth.issuer}/mismatched-as/register
steps:
  - expect: { event: issuer-metadata, status: 200 }
  - expect: { event: exit }
    proves: auth/issuer-metadata-matches
    otherwise:
      - { expect: { path: { <regex>: ^/mismatched-as/ } }, grade: fail, because: "the client used an endpoint from metadata that names another issuer" }
