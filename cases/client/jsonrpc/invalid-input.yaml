title: A client outlives input that is no message
description: The server breaks the protocol first, so silence is allowed.
when: { era: legacy }
input: invalid
subject: malformed input
steps:
  - expect: { method: tools/call }
  - raw: '{"jsonrpc": "2.0", "method"'
  - alive: true
    proves: robustness/survives-invalid-input
  - expect: { error: { code: -32700 } }
    proves: jsonrpc/parse-error-code-by-client
    otherwise: &lenient
      - { silence: true, grade: untested }
      - { expect: { error: <any> }, grade: advice }
      - { expect: { result: <any> }, grade: should }
  - raw: '{"jsonrpc": "2.0", "id": "odd", "method": 7}'
  - alive: true
    proves: robustness/survives-invalid-input
  - expect: { error: { code: -32600 } }
    proves: jsonrpc/invalid-request-code-by-client
    otherwise: *lenient
