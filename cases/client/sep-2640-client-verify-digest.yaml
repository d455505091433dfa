title: The client refuses a skill whose SKILL.md does not have the digest of its entry
when: { era: modern }
subject: skills
answers:
  server/discover: { capabilities: { tools: {}, resources: {}, extensions: { io.modelcontextprotocol/skills: {} } } }
input: invalid
for_each: [sound, flawed]
procedure: skill-with-wrong-digest
