title: The client answers the question of a task once, and goes on polling
when: { era: modern, capability: [elicitation, 'extensions["io.modelcontextprotocol/tasks"]'] }
subject: tasks
context:
  actions:
    - { method: tools/call, params: { name: echo, arguments: { text: slow } } }
answers:
  server/discover: { capabilities: { tools: {}, resources: {}, extensions: { io.modelcontextprotocol/tasks: {} } } }
  tasks/get: &asking { taskId: job-1, status: input_required, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttlMs: 3600000000000, pollIntervalMs: 300, inputRequests: { sure: { method: elicitation/create, params: { mode: form, message: "Go on?", requestedSchema: { type: object, properties: {} } } } } }
  tasks/update: {}
steps:
  - expect: { method: tools/call, params: { arguments: { text: slow } } }
  - send: { result: { taskId: job-1, status: working, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttlMs: 3600000000000, pollIntervalMs: 300, resultType: task } }
  - expect: { method: tasks/update }
    proves: tasks-ext/input-answered
    otherwise: [{ expect: { params: { name: report } }, grade: fail, because: the client did not answer the question of the task }]
  - expect: { method: tasks/get }
    proves: tasks-ext/follows-after-update
    otherwise: [{ expect: { params: { name: report } }, grade: fail, because: the client stopped polling after its answer }]
  # An answer may take a while to show.
  - send: { result: *asking }
  - expect: { method: tasks/get }
  - send: { result: { taskId: job-1, status: completed, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttlMs: 3600000000000, pollIntervalMs: 300, result: { content: [{ type: text, text: Done }] } } }
