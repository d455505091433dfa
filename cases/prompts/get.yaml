title: Each prompt can be fetched with any valid arguments, and is well formed
for_each: prompts
procedure: get-prompt
