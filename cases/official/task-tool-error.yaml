title: The official suite's failing job needs a task, which completes with isError
when: { era: modern, tool: failing_job }
subject: failing_job
client_capabilities: { elicitation: {}, extensions: { io.modelcontextprotocol/tasks: {} } }
steps:
  - request: { method: tools/call, params: { name: failing_job, arguments: {} } }
  - { expect: { result: { resultType: task } }, capture: { id: result.taskId }, proves: advice/official-tool-as-described }
  - request: { method: tasks/get, params: { taskId: "${id}" } }
    until: { result: { status: completed, result: { isError: true } } }
    proves: tasks-ext/tool-error-completes
  - request:
      method: tools/call
      params: { name: failing_job, arguments: {}, _meta: { io.modelcontextprotocol/clientCapabilities: {} } }
  - expect: { error: { code: -32021, data: { requiredCapabilities: { extensions: { io.modelcontextprotocol/tasks: <object> } } } } }
    proves: tasks-ext/required-task-code
    otherwise:
      - { expect: { result: <any> }, grade: fail, proves: advice/official-tool-as-described }
