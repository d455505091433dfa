title: A progress token that is a string of digits stays a string
description: The monitors compare each token, by value and by type.
when: { era: legacy, capability: sampling }
steps:
  - expect: { method: tools/call }
  - request:
      method: sampling/createMessage
      params: { messages: [{ role: user, content: { type: text, text: Hello } }], maxTokens: 9, _meta: { progressToken: "8" } }
  - expect: { result: <any> }
    otherwise: [{ expect: <any>, grade: pass }]
  - alive: true
