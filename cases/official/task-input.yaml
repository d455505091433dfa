title: The official suite's task with two questions still shows one when the other is answered
when: { era: modern, tool: multi_input }
subject: multi_input
procedure: official-partial-answer
