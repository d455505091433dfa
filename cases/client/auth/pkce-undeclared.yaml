title: The client stops when the authorization server does not declare PKCE
when: { since: 2025-11-25, transport: http }
subject: authorization
oauth:
  issuer_metadata: { code_challenge_methods_supported: null }
steps:
  - expect: { event: issuer-metadata, status: 200 }
  - expect: { event: exit }
    proves: auth/pkce-support-verified
    otherwise:
      - { expect: { event: authorize }, grade: fail, because: "the client went on, though the metadata has no code_challenge_methods_supported" }
