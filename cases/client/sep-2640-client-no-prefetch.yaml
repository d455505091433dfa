title: A client that only lists the skills reads none of their files
when: { era: modern }
subject: skills
answers:
  server/discover: { capabilities: { tools: {}, resources: {}, extensions: { io.modelcontextprotocol/skills: {} } } }
procedure: skill-listed
