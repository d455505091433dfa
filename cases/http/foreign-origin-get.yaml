title: A GET from a foreign Origin gets no stream
description: The handshake is done by hand, so that no other GET stream is in the way.
when: { era: legacy }
connection: bare
subject: Origin
procedure: foreign-origin-get
