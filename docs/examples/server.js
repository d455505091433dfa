// The server of docs/tutorial.md. `find_note` has a bug.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const notes = [{ title: "Buy milk" }, { title: "Call the bank" }];
const text = (words) => ({ content: [{ type: "text", text: words }] });

serveStdio(() => {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  server.registerTool(
    "find_note",
    {
      description: "Finds the first note whose title has these words.",
      inputSchema: z.object({ words: z.string() }),
      annotations: { readOnlyHint: true },
    },
    ({ words }) => text(notes.find((note) => note.title.includes(words)).title),
  );
  server.registerTool(
    "add_note",
    { description: "Adds a note.", inputSchema: z.object({ title: z.string() }) },
    ({ title }) => text(`There are ${notes.push({ title })} notes.`),
  );
  return server;
});
