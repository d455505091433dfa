"""The peak memory of `bench` with 10,000 users who think for 5 s between two calls, on each transport.

Usage: python3 benches/many_users.py BINARY
"""

import resource
import sys
import tempfile

from measure import Measured
from reference import target

BINARY = sys.argv[1]
SCENARIO = """
stages:
  - { duration: 10s, concurrency: { from: 1, to: 10000 } }
  - { duration: 10s, concurrency: 10000 }
flows:
  - steps: [{ tool: echo, args: { text: a } }, { think: 5s }, { tool: echo, args: { text: b } }]
"""


def main() -> None:
    # The server inherits this, and may need a socket for each user.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for transport in ["stdio", "http", "ws", "sse"]:
        sessions = ["--sessions", "1"] if transport == "stdio" else []
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file, target(BINARY, transport) as server:
            print(SCENARIO, file=file, flush=True)
            done = Measured([BINARY, "bench", "--scenario", file.name, *sessions, *server]).finish()
        print(f"{transport:<6}exit {done.returncode}{done.peak_mib:5.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
