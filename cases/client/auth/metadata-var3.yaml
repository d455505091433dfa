title: The resource metadata is where only the challenge says, and the issuer's is at the last address
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  resource_metadata_path: /custom/metadata/location.json
  issuer_path: /tenant1
  issuer_metadata_path: /tenant1/.well-known/openid-configuration
steps:
  - expect: { event: challenge }
  - expect: { event: resource-metadata, status: 200 }
    proves: auth/client-follows-metadata-url
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client did not fetch the URL that the challenge names" }
  - expect: { event: issuer-metadata, status: 200 }
    proves: auth/issuer-metadata-order-with-path
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client did not try /tenant1/.well-known/openid-configuration" }
  - expect: { event: authorize }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
