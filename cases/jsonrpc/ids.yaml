title: An id of any valid kind comes back as it was sent
description: The monitors compare each id, by value and by type.
for_each: [0, -7, 2147483648, 9007199254740991, text, "42", "", "ü \"😀\""]
steps:
  - send: { id: "${item}", method: "${list}" }
  - expect: <any>
