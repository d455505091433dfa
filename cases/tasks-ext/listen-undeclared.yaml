title: A subscription to a task gets error -32021 if it does not declare the extension
when: { capability: 'extensions["io.modelcontextprotocol/tasks"]' }
procedure: task-listen-undeclared
