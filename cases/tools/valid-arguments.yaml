title: No input that fits the schema makes a tool crash, and overlapping calls each get their own answer
for_each: tools
procedure: vary-arguments
