title: Without any metadata, the client uses the default endpoints
when: { since: 2025-03-26, until: 2025-03-26, transport: http }
subject: authorization
oauth:
  same_origin: true
  issuer_metadata_path: /nowhere
  callback: { iss: null }
steps:
  - expect: { event: challenge }
  - expect: { event: token, status: 200 }
    proves: auth/default-endpoints-fallback
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client did not fall back to /register, /authorize and /token" }
  - expect: { method: tools/list }
