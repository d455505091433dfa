"""A stdio server of 2026-07-28 with a given number of skills, for scaling.py: sized_skills_server.py SKILLS."""

import hashlib
import json
import sys
from typing import Any

CAPABILITIES = {"resources": {}, "extensions": {"io.modelcontextprotocol/skills": {}}}
CACHING = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def skill(name: str) -> tuple[dict[str, Any], str]:
    """Its entry, and the text of its one file."""
    uri, text = f"skill://{name}/SKILL.md", f"---\nname: {name}\ndescription: Helps.\n---\n"
    file = {"uri": uri, "digest": f"sha256:{hashlib.sha256(text.encode()).hexdigest()}", "size": len(text)}
    return {"uri": uri, "frontmatter": {"name": name, "description": "Helps."}, "resources": [file]}, text


def main() -> None:
    skills = {
        entry["uri"]: (entry, text) for entry, text in (skill(f"s{n}") for n in range(int(sys.argv[1])))
    }
    for line in sys.stdin:
        request = json.loads(line)
        uri = request.get("params", {}).get("uri")
        result = None
        match request["method"]:
            case "server/discover":
                result = {"supportedVersions": ["2026-07-28"], "capabilities": CAPABILITIES}
            case "resources/list":
                result = {"resources": []}
            case "skills/list":
                result = {"skills": [entry for entry, _ in skills.values()]}
            case "skills/get":
                result = {"skill": skills[uri][0]}
            case "resources/read":
                result = {"contents": [{"uri": uri, "mimeType": "text/markdown", "text": skills[uri][1]}]}
        body = (
            {"result": result | CACHING}
            if result
            else {"error": {"code": -32601, "message": "No such method"}}
        )
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)


if __name__ == "__main__":
    main()
