title: Cursors that look like numbers or JSON come back unchanged
context: { actions: [{ method: prompts/list }] }
procedure: odd-cursors
