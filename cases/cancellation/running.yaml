title: A running call that is cancelled stops, and gets no response
description: It uses ids such as 0, which no earlier request of the session may have had.
for_each: slow-tools
limit: 1
connection: fresh
procedure: cancel-running
