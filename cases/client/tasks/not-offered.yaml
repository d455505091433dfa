title: The client asks for no task where the server offers none
when: { since: 2025-11-25, until: 2025-11-25, capability: tasks }
subject: tasks
context:
  actions:
    - { method: tools/list }
    - { method: tools/call, params: { name: echo, arguments: { text: slow } } }
answers:
  initialize: { capabilities: { tools: {}, logging: {} } }
  tools/list:
    tools:
      - { name: echo, inputSchema: { type: object }, execution: { taskSupport: optional } }
      - { name: report, inputSchema: { type: object } }
    nextCursor: null
steps:
  - expect: { method: tools/call, params: { name: echo } }
