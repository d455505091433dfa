title: A request whose stream broke is sent anew, under another id
description: The client may first try to resume the stream, which the server refuses.
when: { era: modern, transport: http }
input: invalid
subject: resumption
steps:
  - expect: { method: tools/call }
    as: call
  - close: stream
  - expect: { method: tools/call, params: { name: "${call.params.name}" }, id: { <not>: "${call.id}" } }
    proves: http/broken-stream-reissued
    otherwise:
      - { silence: true, grade: fail, because: the client never sent the lost request again }
