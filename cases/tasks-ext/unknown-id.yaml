title: A task that does not exist gets error -32602
when: { capability: 'extensions["io.modelcontextprotocol/tasks"]' }
steps:
  - request:
      method: tasks/get
      params: &unknown
        taskId: mcp-conform-no-such-task
        _meta: &declared { io.modelcontextprotocol/clientCapabilities: { extensions: { io.modelcontextprotocol/tasks: {} } } }
  - { expect: &refusal { error: { code: -32602 } }, proves: tasks-ext/get-unknown-id-code }
  - request: { method: tasks/update, params: { taskId: mcp-conform-no-such-task, inputResponses: {}, _meta: *declared } }
  - { expect: *refusal, proves: tasks-ext/update-unknown-id-code }
  - request: { method: tasks/cancel, params: *unknown }
  - { expect: *refusal, proves: tasks-ext/cancel-unknown-id-code }
  - request: { method: tasks/result, params: *unknown }
  - { expect: { error: { code: -32601 } }, proves: tasks-ext/result-method-gone }
