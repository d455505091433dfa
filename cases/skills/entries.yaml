title: Each listed skill can be got, and its files are what its entry says
when: { capability: 'extensions["io.modelcontextprotocol/skills"]' }
procedure: skill-entries
