# Found by `mcp-conform fuzz --seed 13`: robustness/survives-invalid-input
title: The server copes with invalid UTF-8
when: { era: legacy, transport: stdio }
connection: fresh
input: invalid
steps:
  - send: { id: "${fresh}DAMAGE", method: ping }
    wire: { replace: [DAMAGE, { <hex>: ed a0 80 }], invalid: true }
  - wait: "40ms"
  - answered: true
    proves: jsonrpc/request-answered
  - alive: true
# Once edited, this file is never replaced. Checksum: 331fb0a057ea06a1
