title: The client finds both documents from a 401, gets a token, and uses it
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth: {}
steps:
  - expect: { event: { <one_of>: [challenge, resource-metadata] } }
  - expect: { event: issuer-metadata, status: 200 }
    proves: auth/client-handles-401
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client gave up before it had found the authorization server" }
  - expect: { event: authorize }
  - expect: { event: token, status: 200 }
  - expect: { method: <string> }
    proves: auth/refresh-token-optional
    otherwise:
      - { expect: { event: exit }, grade: fail, because: "the client got a token with no refresh token, and did not use it" }
