title: The client stops when the resource metadata is about another server
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  resource_metadata: { resource: "${oauth.elsewhere}/mcp" }
steps:
  - expect: { event: resource-metadata, status: 200 }
  - expect: { event: exit }
    proves: auth/resource-metadata-matches
    otherwise:
      - { expect: { event: authorize }, grade: fail, because: "the client went on to authorize, by metadata that is about another server" }
