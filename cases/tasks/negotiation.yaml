title: A call is refused if it lacks a task that its tool needs, or asks for one that its tool lacks
when: { capability: tasks.requests.tools.call }
procedure: task-negotiation
