title: Each tool that makes a task is followed to its end, and gives what the call gives without a task
when: { since: 2025-11-25 }
for_each: task-tools
procedure: task-outcome
