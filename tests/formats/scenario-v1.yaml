format_version: 1
sessions: 2
warmup: 0s
stages:
  - { duration: 200ms, rate: 50, concurrency: 4 }
  - { duration: 100ms, concurrency: 2 }
requests:
  - tool: add
    weight: 3
    args: { a: "${number}", b: 1 }
    vary:
      number: { from: 1, to: 20 }
  - name: fresh text
    tool: echo
    args: { text: "${word}-${unique}" }
    vary:
      word: [tokio, serde]
    progress: false
  - method: tools/list
thresholds: [error_rate<1%]
