title: The client knows its server by a resource whose scheme is in capitals
when: { since: 2025-06-18, transport: http }
subject: authorization
oauth:
  resource_metadata: { resource: "${oauth.resource_in_capitals}" }
steps:
  - expect: { event: resource-metadata, status: 200 }
  - expect: { event: authorize }
    proves: auth/upper-case-resource-accepted
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client gave up on a resource whose scheme is in capitals" }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
