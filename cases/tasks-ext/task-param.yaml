title: The `task` param of 2025-11-25 changes nothing
when: { capability: 'extensions["io.modelcontextprotocol/tasks"]' }
for_each: quick-tools
limit: 1
steps:
  - { request: { method: tools/call, params: { name: "${item.name}", arguments: "${item.arguments}" } }, as: plain }
  - request: { method: tools/call, params: { name: "${item.name}", arguments: "${item.arguments}", task: { ttl: 60000 } } }
  - { like: plain, proves: tasks-ext/task-param-ignored }
  - { expect: { result: { task: <absent> } }, proves: tasks-ext/task-param-ignored, otherwise: [{ expect: { error: <any> }, grade: untested }] }
