title: A task is no answer to resources/read
when: { era: modern, capability: 'extensions["io.modelcontextprotocol/tasks"]' }
input: invalid
subject: tasks
context:
  actions:
    - { method: resources/read, params: { uri: "test://slow" } }
answers:
  server/discover: { capabilities: { tools: {}, resources: {}, extensions: { io.modelcontextprotocol/tasks: {} } } }
  tasks/get: { taskId: job-1, status: completed, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttlMs: 3600000000000, pollIntervalMs: 300, result: { contents: [] } }
steps:
  - expect: { method: resources/read }
  - send: { result: { taskId: job-1, status: working, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttlMs: 3600000000000, pollIntervalMs: 300, resultType: task } }
  - expect: { method: tools/call, params: { name: report, arguments: { outcomes: [{ error: <any> }] } } }
    proves: tasks-ext/task-for-other-method-invalid
    otherwise:
      - { expect: { method: tasks/get }, grade: fail, because: the client followed a task that answers resources/read }
      - { expect: { params: { name: report } }, grade: fail, because: the client took a task for the contents of a resource }
