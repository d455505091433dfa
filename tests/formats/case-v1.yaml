format_version: 1
title: Sums are right, and lists have a second page
when: { capability: tools, transport: [stdio, http] }
for_each: [2, 40]
steps:
  - request: { method: tools/call, params: { name: add, arguments: { a: "${item}", b: 0 } } }
    as: sum
  - expect:
      result: { structuredContent: { sum: "${item}" }, isError: { <not>: true } }
    to: sum
  - request: { method: tools/list }
  - expect: { result: { nextCursor: <string> } }
    capture: { cursor: result.nextCursor }
  - request: { method: tools/list, params: { cursor: "${cursor}" } }
  - expect: { result: { tools: { <each>: { name: <string> } } } }
  - raw: this is not JSON
  - expect: { error: { code: -32700 } }
    otherwise:
      - { silence: true, grade: advice, because: the sender waits for ever }
