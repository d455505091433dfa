title: The official suite's tool with a 2020-12 schema is listed with all its keywords
when: { since: 2025-11-25, tool: json_schema_2020_12_tool }
subject: json_schema_2020_12_tool
procedure: official-schema-keywords
