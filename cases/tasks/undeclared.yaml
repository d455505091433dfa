title: Where the server offers no tasks, a call that asks for one is served as usual
when: { since: 2025-11-25, until: 2025-11-25, without: tasks.requests.tools.call }
procedure: task-undeclared
