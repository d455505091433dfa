title: The client polls a task to its end, at the pace that it suggests
when: { era: modern, capability: 'extensions["io.modelcontextprotocol/tasks"]' }
subject: tasks
context:
  actions:
    - { method: tools/call, params: { name: echo, arguments: { text: slow } } }
    - { method: tools/call, params: { name: echo, arguments: { text: quick } } }
answers:
  server/discover: { capabilities: { tools: {}, resources: {}, extensions: { io.modelcontextprotocol/tasks: {} } } }
  tasks/get: { taskId: job-1, status: completed, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttlMs: 3600000000000, pollIntervalMs: 300, result: { content: [{ type: text, text: Done }] } }
steps:
  - expect: { method: tools/call, params: { arguments: { text: slow } } }
  - send: { result: { taskId: job-1, status: working, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttlMs: 3600000000000, pollIntervalMs: 300, resultType: task } }
  - expect: { method: tasks/get }
    otherwise:
      - { expect: { params: { name: report } }, grade: fail, proves: tasks-ext/either-result-handled, because: the client did not follow the task }
  - send: { result: { taskId: job-1, status: working, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttlMs: 3600000000000, pollIntervalMs: 300 } }
  - expect: { method: tasks/get }
    proves: tasks-ext/polls-until-done
    otherwise: [{ expect: { params: { name: report } }, grade: fail, because: the client stopped polling a task that was at work }]
  - expect: { method: tools/call, params: { name: report, arguments: { outcomes: [{ result: <any> }, { result: <any> }] } } }
    proves: tasks-ext/either-result-handled
