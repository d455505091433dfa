# Found by `mcp-conform fuzz --seed 1`: jsonrpc/response-id-echoed
title: "The server copes with a cut inside a character"
when: { era: legacy, transport: stdio }
connection: fresh
steps:
  - send: { id: "${fresh}\u00e9", method: ping }
    as: plain
  - answered: true
    proves: jsonrpc/request-answered
  - send: { id: "${fresh}\u00e9", method: ping }
    wire: { cut_characters: true }
    pause: "40ms"
  - like: plain
    proves: robustness/same-answer-however-sent
  - alive: true
