title: A client that runs requests as tasks keeps the rules of a receiver
when: { since: 2025-11-25, until: 2025-11-25, capability: [elicitation.form, tasks.requests.elicitation.create] }
subject: tasks
steps:
  - expect: { method: tools/call }
  - request: &form
      method: elicitation/create
      params: { message: "Go on?", requestedSchema: { type: object, properties: {} }, task: { ttl: 60000 } }
  - expect: &created { result: { task: { taskId: <any> } } }
    capture: { first: result.task.taskId }
    otherwise: &no-task [{ expect: <object>, grade: untested, because: the client made no task }]
  - request: &get { method: tasks/get, params: { taskId: "${first}" } }
  - expect: &anything { result: <any> }
  - request: *form
  - { expect: *created, capture: { second: result.task.taskId }, otherwise: *no-task }
  - request: { method: tasks/get, params: { taskId: "${first}", _meta: { io.modelcontextprotocol/related-task: { taskId: "${second}" } } } }
  - { expect: { result: { taskId: "${first}" } }, proves: tasks/param-id-wins }
  - { when: &lists { capability: tasks.list }, request: { method: tasks/list, params: { cursor: mcp-conform-no-such-cursor } } }
  - { expect: &refusal { error: { code: -32602 } }, proves: tasks/invalid-cursor-code }
  - { when: &cancels { capability: tasks.cancel }, request: { method: tasks/cancel, params: { taskId: "${second}" } } }
  - { expect: *anything, otherwise: &or-error [{ expect: { error: <any> }, grade: pass }] }
  - request: { method: tasks/result, params: { taskId: "${first}" } }
  - { expect: *anything, otherwise: *or-error }
  - request: *get
  - expect: *anything
  - request: *get
  - expect: *anything
  - { when: *cancels, request: { method: tasks/cancel, params: { taskId: "${first}" } } }
  - { expect: *anything, otherwise: *or-error }
  - request: { method: tasks/get, params: { taskId: mcp-conform-no-such-task } }
  - { expect: *refusal, proves: tasks/unknown-id-code }
  - { when: { capability: roots }, request: { method: roots/list, params: { task: { ttl: 60000 } } } }
  - { expect: { result: { roots: <array> } }, proves: tasks/undeclared-runs-normally }
  - { when: *lists, request: { method: tasks/list, params: {} } }
  - expect: { result: { tasks: { <contains>: { taskId: "${first}" } } } }
    proves: tasks/list-complete
    otherwise: [{ expect: { result: { nextCursor: <string> } }, grade: untested, because: the list has more pages }]
