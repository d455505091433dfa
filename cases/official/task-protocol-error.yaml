title: The official suite's job with a protocol error fails
when: { era: modern, tool: protocol_error_job }
subject: protocol_error_job
client_capabilities: { elicitation: {}, extensions: { io.modelcontextprotocol/tasks: {} } }
steps:
  - request: { method: tools/call, params: { name: protocol_error_job, arguments: {} } }
  - { expect: { result: { resultType: task } }, capture: { id: result.taskId }, proves: advice/official-tool-as-described }
  - request: { method: tasks/get, params: { taskId: "${id}" } }
    until: { result: { status: failed } }
    proves: advice/official-tool-as-described
