title: The official suite's tool that asks first makes its task of the answer
when: { era: modern, tool: test_tool_with_task }
subject: test_tool_with_task
answers: { elicitation/create: { action: accept, content: { name: Alice, user_name: Alice } } }
procedure: official-input-then-task
