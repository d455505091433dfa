title: A POST from a foreign Origin is refused
subject: Origin
procedure: foreign-origin-post
