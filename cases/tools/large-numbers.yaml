title: A large number does not make a read-only tool crash
for_each: quick-tools
procedure: large-numbers
