title: The client polls a task to its end, with no notification to tell it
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
  tasks/get: { taskId: job-1, status: completed, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttl: 3600000000000, pollInterval: 300 }
  tasks/result: { content: [{ type: text, text: Done }], _meta: { io.modelcontextprotocol/related-task: { taskId: job-1 } } }
steps:
  - expect: { method: tools/call, params: { name: echo, arguments: { text: slow }, task: <object> } }
    otherwise: [{ expect: { method: tools/call }, grade: untested, because: the client did not make the call as a task }]
  - send: { result: { task: { taskId: job-1, status: working, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttl: 3600000000000, pollInterval: 300 } } }
  - expect: { method: tasks/get }
    proves: tasks/status-notification-not-needed
    otherwise:
      - { expect: { method: tasks/result }, grade: untested, because: the client waits for the result and does not poll }
      - { expect: { params: { name: report } }, grade: fail, because: the client never asked how its task stands }
  - send: { result: { taskId: job-1, status: working, createdAt: "2026-07-28T10:30:00Z", lastUpdatedAt: "2026-07-28T10:30:00Z", ttl: 3600000000000, pollInterval: 300 } }
  - expect: { method: { <one_of>: [tasks/get, tasks/result] } }
    proves: tasks/polls-until-done
    otherwise: [{ expect: { params: { name: report } }, grade: fail, because: the client stopped polling a task that was at work }]
