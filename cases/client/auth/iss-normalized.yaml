title: The client redeems no code whose issuer has gained a final slash
when: { since: 2026-07-28, transport: http }
subject: authorization
oauth:
  callback: { iss: "${oauth.issuer}/" }
steps:
  - expect: { event: authorize }
  - expect: { event: exit }
    proves: auth/iss-compared-exactly
    otherwise:
      - { expect: { event: token }, grade: fail, because: "the client redeemed a code whose iss has a slash that the issuer lacks" }
      # It may wait for another callback.
      - { silence: true, grade: pass }
