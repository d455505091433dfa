title: A request for an unknown method is refused
description: JSON-RPC lists the code without a keyword. Only 2026-07-28 demands it, and only on HTTP.
steps:
  - request: { method: mcp-conform/no-such-method }
  - when: { era: legacy }
    expect: { error: { code: -32601 } }
    proves: jsonrpc/method-not-found-code
    otherwise: [{ grade: should }]
  - when: { era: modern, transport: [stdio, sse, ws] }
    expect: { error: { code: -32601 } }
    proves: jsonrpc/method-not-found-code
    otherwise: [{ grade: should }]
  - when: { era: modern, transport: http }
    expect: { error: { code: -32601 } }
    proves: jsonrpc/method-not-found-code
  - status: 404
    proves: http/unknown-method-404
