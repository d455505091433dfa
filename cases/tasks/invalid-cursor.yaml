title: A cursor that tasks/list never gave out gets error -32602
when: { capability: tasks.list }
steps:
  - request: { method: tasks/list, params: { cursor: mcp-conform-no-such-cursor } }
  - { expect: { error: { code: -32602 } }, proves: tasks/invalid-cursor-code }
