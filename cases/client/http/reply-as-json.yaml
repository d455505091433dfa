title: A reply in plain JSON is understood
when: { transport: http }
subject: application/json
steps:
  - expect: { method: tools/call, params: { name: add_numbers, arguments: { a: <number>, b: <number> } } }
  - send: { result: "${usual}" }
  - expect: { event: exit, ok: true }
    proves: http/client-reads-json-reply
    otherwise:
      - { expect: { method: { <all_of>: [<string>, <not>: tools/call] }, id: <any> }, grade: pass }
      - { expect: { event: exit }, grade: fail, because: the driver failed on a valid reply in JSON }
