title: A running task can be got, listed and cancelled, and only in the right way
when: { since: 2025-11-25 }
procedure: task-methods
