title: Header names are recognised in any letter case
steps:
  - request: { method: "${probe}" }
    http: { headers: { mcp-method: "${probe}", mcp-protocol-version: "${revision}" } }
  - { status: { <between>: [200, 201] }, proves: headers/names-case-insensitive }
  - request: { method: "${probe}" }
    http: { headers: { MCP-METHOD: "${probe}", MCP-PROTOCOL-VERSION: "${revision}" } }
  - { status: { <between>: [200, 201] }, proves: headers/names-case-insensitive }
