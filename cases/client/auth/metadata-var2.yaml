title: The resource metadata is only at the root, and the issuer has a path
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  challenge: { resource_metadata: null }
  resource_metadata_path: /.well-known/oauth-protected-resource
  resource_metadata: { resource: "${oauth.origin}" }
  issuer_path: /tenant1
steps:
  - expect: { event: challenge }
  - expect: { event: resource-metadata, status: 200 }
    proves: auth/client-well-known-fallback
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client did not find the resource metadata at its well-known address" }
  - expect: { event: issuer-metadata, status: 200 }
    proves: auth/issuer-metadata-order-with-path
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client did not find the metadata under the issuer's path" }
  - expect: { event: authorize }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
