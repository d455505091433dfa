title: A second client is served while the first is open, and each gets its own answers
when: { transport: [http, sse, ws] }
subject: sessions
procedure: second-client
