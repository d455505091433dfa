title: An event stream for a foreign Origin is refused
connection: fresh
subject: Origin
procedure: foreign-origin-stream
