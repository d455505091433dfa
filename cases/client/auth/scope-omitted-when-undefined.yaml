title: Where no scope is named, the client asks for none
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth: {}
steps:
  - expect: { event: authorize }
  - expect: { event: token, status: 200 }
  - expect: { method: tools/list }
