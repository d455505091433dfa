title: The client redeems a code that comes with the right issuer
when: { since: 2026-07-28, transport: http }
subject: authorization
oauth: {}
steps:
  - expect: { event: authorize }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
