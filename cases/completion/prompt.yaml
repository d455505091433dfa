title: Completion of a prompt's argument is served if it is declared, and only then
when: { since: 2025-03-26 }
for_each: prompts-with-arguments
limit: 10
subject: completion/complete
steps:
  - request:
      method: completion/complete
      params: { ref: { type: ref/prompt, name: "${item.name}" }, argument: { name: "${item.argument}", value: "" } }
  - when: { capability: completions }
    expect: { result: <any> }
    proves: [completion/capability-declared, robustness/declared-capability-served]
    otherwise:
      - { expect: { error: { code: -32601 } }, grade: fail, proves: robustness/declared-capability-served }
      - { grade: untested, because: the server completes no argument that was tried }
  - when: { without: completions }
    expect: { <not>: { result: { completion: { values: { <contains>: <any> } } } } }
    proves: completion/capability-declared
