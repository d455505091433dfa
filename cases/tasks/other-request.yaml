title: A request that cannot be a task is served as usual, though it asks for one
when: { capability: tasks }
steps:
  - { request: { method: "${list}" }, as: plain }
  - request: { method: "${list}", params: { task: { ttl: 60000 } } }
  - { like: plain, proves: tasks/undeclared-runs-normally }
