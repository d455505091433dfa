# Replay this with `mcp-conform run --cases`; add --bless to take new answers.
# It holds the server's results, so read it before you share it.
format_version: 1
title: A conversation recorded at 2026-12-29T10:25:59Z still gets the same answers
revision: "2025-11-25"
exact: true # a member that a result gains is a change too
connection: bare
steps:
  # The server sent raw: log 1
  - request:
      method: initialize
      params:
        protocolVersion: "2025-11-25"
        capabilities: {}
        clientInfo: { name: host, version: "1" }
    as: initialize-1
  # The server sent raw: log 2
  # The server sent raw: log 3
  # The server sent raw: log 4
  # The server sent raw: log 5
  # The server sent raw: log 6
  # The server sent raw: log 7
  # The server sent raw: log 8
  # The server sent raw: log 9
  # The server sent raw: log 10
  # The server sent raw: log 11
  # The server sent raw: log 12
  # The server sent raw: log 13
  # The server sent raw: log 14
  # The server sent raw: log 15
  # The server sent raw: log 16
  # The server sent raw: log 17
  # The server sent raw: log 18
  # The server sent raw: log 19
  # The server sent raw: log 20
  # The server sent raw: log 21
  # The server sent raw: log 22
  # The server sent raw: log 23
  # The server sent raw: log 24
  # The server sent raw: log 25
  # The server sent raw: log 26
  # The server sent raw: log 27
  # The server sent raw: log 28
  # The server sent raw: log 29
  # The server sent raw: log 30
  # The server sent raw: log 31
  # The server sent raw: log 32
  # The server sent raw: log 33
  # The server sent raw: log 34
  # The server sent raw: log 35
  # The server sent raw: log 36
  # The server sent raw: log 37
  # The server sent raw: log 38
  # The server sent raw: log 39
  # The server sent raw: log 40
  - expect:
      result:
        protocolVersion: "2025-11-25"
        capabilities:
          tools: { listChanged: true }
          prompts: { listChanged: true }
          resources: { listChanged: true, subscribe: true }
          logging: {}
          completions: {}
        serverInfo: { name: mcp-conform-reference, version: <string> }
        instructions: A server for trying MCP clients and testers. Its data is made up.

  - send: { method: notifications/initialized }

  - request: { method: tools/call, params: { name: add, arguments: { a: 2, b: 3 } } }
    as: call-2
  - expect:
      result:
        content: [{ type: text, text: "{\"sum\":5.0}" }]
        structuredContent: { sum: 5.0 }

  - request:
      method: tools/call
      params: { name: echo, arguments: { text: "${env.NOTES_API_KEY} <string>\nsecond line" } }
    as: call-3
  - expect:
      result: { content: [{ type: text, text: { <like>: "<secret> <string>\nsecond line" } }] }

  - request:
      method: tools/call
      params: { name: count_slowly, _meta: { progressToken: 7 } }
    as: call-4
  - expect:
      method: notifications/progress
      params: { progressToken: "${call-4.params._meta.progressToken}" }
  - expect: { result: { content: [{ type: text, text: Counted to four. }] } }
