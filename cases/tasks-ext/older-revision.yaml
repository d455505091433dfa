title: A client of 2025-11-25 gets no task of the extension
when: { capability: 'extensions["io.modelcontextprotocol/tasks"]' }
connection: fresh
procedure: task-extension-inert
