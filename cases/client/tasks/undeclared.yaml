title: A client that offers no task for a form answers it as usual, though a task is asked for
when: { since: 2025-11-25, until: 2025-11-25, capability: [elicitation.form, tasks], without: tasks.requests.elicitation.create }
subject: tasks
steps:
  - expect: { method: tools/call }
  - request:
      method: elicitation/create
      params: { message: "Go on?", requestedSchema: { type: object, properties: {} }, task: { ttl: 60000 } }
  - expect: { result: { action: <string> } }
    proves: tasks/undeclared-runs-normally
    otherwise: [{ expect: { result: { task: <any> } }, grade: untested, because: the client made a task }]
