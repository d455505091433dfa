title: The client uses its metadata document where the server takes one
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  issuer_metadata: { client_id_metadata_document_supported: true }
steps:
  - expect: { event: issuer-metadata, status: 200 }
  - expect: { event: authorize, params: { client_id: { <regex>: "://" } } }
    proves: auth/cimd-supported
    otherwise:
      - { expect: { event: authorize }, grade: fail, because: "the client did not use the URL of a metadata document as its id" }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
