"""The server of docs/tutorial.md. `find_note` has a bug."""

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes", version="1.0.0")
notes = [{"title": "Buy milk"}, {"title": "Call the bank"}]


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def find_note(words: str) -> str:
    """Finds the first note whose title has these words."""
    found = next((note for note in notes if words in note["title"]), None)
    return found["title"]


@server.tool()
def add_note(title: str) -> str:
    """Adds a note."""
    notes.append({"title": title})
    return f"There are {len(notes)} notes."


server.run()
