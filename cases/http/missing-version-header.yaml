title: A legacy request without MCP-Protocol-Version is served
subject: MCP-Protocol-Version
steps:
  - request: { method: "${probe}" }
    http: { headers: { MCP-Protocol-Version: <absent> } }
  - { status: { <between>: [200, 201] }, proves: http/missing-version-header-assumed }
