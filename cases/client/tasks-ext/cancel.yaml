title: A client that gives up on a task stops it with tasks/cancel
when: { era: modern, capability: 'extensions["io.modelcontextprotocol/tasks"]' }
subject: tasks
context:
  actions:
    - { method: tools/call, params: { name: echo, arguments: { text: slow } }, timeoutMs: 700 }
answers:
  server/discover: { capabilities: { tools: {}, resources: {}, extensions: { io.modelcontextprotocol/tasks: {} } } }
  tasks/get: { taskId: job-1, status: working, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttlMs: 3600000000000, pollIntervalMs: 300 }
  tasks/cancel: {}
steps:
  - expect: { method: tools/call, params: { arguments: { text: slow } } }
  - send: { result: { taskId: job-1, status: working, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttlMs: 3600000000000, pollIntervalMs: 300, resultType: task } }
  - expect: { method: tasks/cancel }
    otherwise: [{ expect: { params: { name: report } }, grade: untested, because: the client did not cancel the task }]
