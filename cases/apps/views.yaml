title: The view that a tool names can be read, and the tool also works without it
when: { capability: [tools, resources] }
# A server may show its views only to a client that declares the extension.
client_capabilities: { extensions: { io.modelcontextprotocol/ui: { mimeTypes: ["text/html;profile=mcp-app"] } } }
procedure: views
