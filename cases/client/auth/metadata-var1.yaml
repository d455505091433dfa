title: The challenge names no metadata, and the issuer has only an OpenID document
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  challenge: { resource_metadata: null }
  issuer_metadata_path: /.well-known/openid-configuration
steps:
  - expect: { event: challenge }
  - expect: { event: resource-metadata, status: 200 }
    proves: auth/client-well-known-fallback
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client did not find the resource metadata at its well-known address" }
  - expect: { event: issuer-metadata, status: 200 }
    proves: auth/issuer-metadata-order
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client did not try /.well-known/openid-configuration" }
  - expect: { event: authorize }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
