title: A reply as an event stream is understood
when: { transport: http }
subject: text/event-stream
steps:
  - expect: { method: tools/call, params: { name: add_numbers, arguments: { a: <number>, b: <number> } } }
  # Opens the stream.
  - raw: ""
  - send: { result: "${usual}" }
  - expect: { event: exit, ok: true }
    proves: http/client-reads-sse-reply
    otherwise:
      - { expect: { method: { <all_of>: [<string>, <not>: tools/call] }, id: <any> }, grade: pass }
      - { expect: { event: exit }, grade: fail, because: the driver failed on a valid event stream }
