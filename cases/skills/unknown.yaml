title: A skill that does not exist gets error -32602
when: { capability: 'extensions["io.modelcontextprotocol/skills"]' }
steps:
  - request: { method: skills/get, params: { uri: "skill://mcp-conform-no-such-skill/SKILL.md" } }
  - expect: { error: { code: -32602 } }
    proves: skills/unknown-skill-error
    otherwise:
      - expect: { result: { skill: { uri: "skill://mcp-conform-no-such-skill/SKILL.md" } } }
        grade: untested
        because: the server makes a skill for any URI that can be invented
