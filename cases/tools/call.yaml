title: Each permitted tool answers a call, with well-formed results, progress and requests
for_each: tools
procedure: first-call
