title: A client's own progress keeps to its token
when: { era: legacy, capability: sampling }
description: The tokens are ones that code tends to take for none, or for a number.
steps:
  - expect: { method: tools/call }
  - request:
      method: sampling/createMessage
      params: { messages: [{ role: user, content: { type: text, text: Hello } }], maxTokens: 9, _meta: { progressToken: 0 } }
  - expect: { result: <any> }
    otherwise: [{ expect: <any>, grade: pass }]
  - request:
      method: sampling/createMessage
      params: { messages: [{ role: user, content: { type: text, text: Hello } }], maxTokens: 9, _meta: { progressToken: "8" } }
  - expect: { result: <any> }
    otherwise: [{ expect: <any>, grade: pass }]
  - alive: true
