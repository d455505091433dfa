title: A stream on which nothing happens stays open
description: It waits seven times --timeout, so it is played only when --case names it.
connection: bare
subject: idle stream
procedure: idle-stream
