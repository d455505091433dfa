# Found by `mcp-conform fuzz --seed 13`: logging/capability-declared
title: The server copes with notifications/message
when: { era: legacy, transport: stdio }
connection: fresh
input: invalid
rounds: 30
steps:
  - send: { id: 987654321, error: { code: -32603, message: Internal error } }
    wire: { joined: true }
  - answered: true
    proves: jsonrpc/request-answered
  - alive: true
# Once edited, this file is never replaced. Checksum: 878f2e87435d75cf
