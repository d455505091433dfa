title: Each folder of a skill lists its children, and nothing else counts as a folder
when: { capability: 'extensions["io.modelcontextprotocol/skills"]' }
procedure: skill-directories
