title: A client's own progress keeps to its token
description: The token is 0, which code tends to take for none.
when: { era: legacy, capability: sampling }
steps:
  - expect: { method: tools/call }
  - request:
      method: sampling/createMessage
      params: { messages: [{ role: user, content: { type: text, text: Hello } }], maxTokens: 9, _meta: { progressToken: 0 } }
  - expect: { result: <any> }
    otherwise: [{ expect: <any>, grade: pass }]
  - alive: true
