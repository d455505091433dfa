title: A task that does not exist gets error -32602
when: { capability: tasks.requests }
steps:
  - request: { method: tasks/get, params: &unknown { taskId: mcp-conform-no-such-task } }
  - { expect: &refusal { error: { code: -32602 } }, proves: tasks/unknown-id-code }
  - request: { method: tasks/result, params: *unknown }
  - { expect: *refusal, proves: tasks/unknown-id-code }
  - { when: &cancels { capability: tasks.cancel }, request: { method: tasks/cancel, params: *unknown } }
  - { when: *cancels, expect: *refusal, proves: tasks/unknown-id-code }
