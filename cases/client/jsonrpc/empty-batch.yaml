title: An empty batch draws one error
description: The server breaks the protocol first, so silence is allowed.
when: { since: 2025-03-26, until: 2025-03-26 }
input: invalid
subject: malformed input
steps:
  - expect: { method: tools/call }
  - raw: "[]"
  - alive: true
    proves: robustness/survives-invalid-input
