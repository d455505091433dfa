title: The client reads no file that the entry of a skill leaves out
when: { era: modern }
subject: skills
answers:
  server/discover: { capabilities: { tools: {}, resources: {}, extensions: { io.modelcontextprotocol/skills: {} } } }
input: invalid
for_each: [sound, flawed]
procedure: skill-with-unlisted-file
