title: The client asks for the result of a task that waits for input
when: { since: 2025-11-25, until: 2025-11-25 }
subject: tasks
context:
  actions:
    - { method: tools/list }
    - { method: tools/call, params: { name: echo, arguments: { text: slow } }, timeoutMs: 5000 }
answers:
  initialize: { capabilities: { tools: {}, tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } } }
  tools/list:
    tools:
      - { name: echo, inputSchema: { type: object }, execution: { taskSupport: required } }
      - { name: report, inputSchema: { type: object } }
    nextCursor: null
  tasks/get: { taskId: job-1, status: input_required, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttl: 3600000000000, pollInterval: 300 }
  tasks/result: { content: [{ type: text, text: Done }], _meta: { io.modelcontextprotocol/related-task: { taskId: job-1 } } }
steps:
  - expect: { method: tools/call, params: { name: echo, arguments: { text: slow }, task: <object> } }
    otherwise: [{ expect: { method: tools/call }, grade: untested, because: the client did not make the call as a task }]
  - send: { result: { task: { taskId: job-1, status: working, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttl: 3600000000000, pollInterval: 300 } } }
  - expect: { method: tasks/result }
    proves: tasks/result-called-on-input-required
    otherwise: [{ expect: { params: { name: report } }, grade: fail, because: the client never sent tasks/result }]
