title: The official suite's slow tool is a task, which ends when it is done and when it is cancelled
when: { era: modern, tool: slow_compute }
subject: slow_compute
client_capabilities: { elicitation: {}, extensions: { io.modelcontextprotocol/tasks: {} } }
steps:
  - request: { method: tools/call, params: { name: slow_compute, arguments: { seconds: 1, label: short } } }
  - { expect: { result: { resultType: task } }, capture: { id: result.taskId }, proves: advice/official-tool-as-described }
  - request: { method: tasks/get, params: { taskId: "${id}" } }
    until: { result: { status: completed } }
    proves: advice/official-tool-as-described
  - request: { method: tools/call, params: { name: slow_compute, arguments: { seconds: 60, label: long } } }
  - { expect: { result: { resultType: task } }, capture: { id: result.taskId }, proves: advice/official-tool-as-described }
  - request: { method: tasks/cancel, params: { taskId: "${id}" } }
  - { expect: { result: <any> }, proves: advice/official-tool-as-described }
  - request: { method: tasks/get, params: { taskId: "${id}" } }
    until: { result: { status: cancelled } }
    within: 10s
    proves: advice/official-tool-as-described
