title: A request about a task gets error -32021 if it does not declare the extension
when: { capability: 'extensions["io.modelcontextprotocol/tasks"]' }
steps:
  - request: { method: tasks/get, params: { taskId: mcp-conform-no-such-task } }
  - expect: { error: { code: -32021 } }
    proves: tasks-ext/methods-undeclared-code
    otherwise:
      - { expect: { error: { code: -32602 } }, grade: untested, because: an invented id may fairly get either code }
