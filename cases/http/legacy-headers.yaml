title: A modern-only server ignores session ids and Last-Event-ID
when: { modern_only: true }
steps:
  - request: { method: "${probe}" }
    http: { headers: { Mcp-Session-Id: left-over-session } }
  - { status: { <between>: [200, 201] }, headers: { Mcp-Session-Id: <absent> }, proves: http/session-header-ignored }
  - request: { method: "${probe}" }
    http: { headers: { Last-Event-ID: "7" } }
  - { status: { <between>: [200, 201] }, proves: http/last-event-id-ignored }
