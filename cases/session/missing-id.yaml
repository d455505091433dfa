title: A request without its session id gets 400
when: { session: true }
input: invalid
subject: Mcp-Session-Id
steps:
  - request: { method: "${probe}" }
    http: { headers: { Mcp-Session-Id: <absent> } }
  - status: 400
    proves: session/missing-id-400
    otherwise:
      - { status: { <between>: [200, 201] }, grade: untested, because: the server does not require its session id }
