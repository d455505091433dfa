title: The client sends a cursor of tasks/list back as it came
when: { since: 2025-11-25, until: 2025-11-25 }
subject: tasks
context:
  actions:
    - { method: tools/list }
    - { method: tasks/list }
answers:
  initialize: { capabilities: { tools: {}, tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } } }
  tools/list:
    tools:
      - { name: echo, inputSchema: { type: object }, execution: { taskSupport: required } }
      - { name: report, inputSchema: { type: object } }
    nextCursor: null
  tasks/list: { tasks: [], nextCursor: " 007 " }
steps:
  - expect: { method: tasks/list }
  - expect: { method: tasks/list, params: { cursor: <string> } }
  - send: { result: { tasks: [] } }
