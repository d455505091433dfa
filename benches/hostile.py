"""The exit code, time and memory of each mode against each hostile server, at the default limits.

Usage: python3 benches/hostile.py BINARY [PATTERN]   (PATTERN picks rows such as "deep-reply ws run")
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from subprocess import DEVNULL, PIPE

from measure import Measured
from reference import target
from run_time import INITIALIZE

BINARY, PATTERN = [*sys.argv[1:], "."][:2]
MEMORY_LIMIT_MIB = 512
MODES = {
    "run": ["run"],
    "fuzz": ["fuzz", "--seed", "1", "--duration", "3s"],
    "bench": ["bench", "--tool", "add", "--concurrency", "16", "--warmup", "0", "--duration", "2s"],
    "record": ["record"],
}
RECORDED_SECONDS = 3
HOST_SAYS = [
    INITIALIZE,
    {"jsonrpc": "2.0", "method": "notifications/initialized"},
    {"jsonrpc": "2.0", "id": 2, "method": "tools/list"},
    {
        "jsonrpc": "2.0",
        "id": 3,
        "method": "tools/call",
        "params": {"name": "add", "arguments": {"a": 1, "b": 2}},
    },
]


def record(command: list[str], transport: str) -> Measured:
    """Plays a host for a while, and then ends the recorder as hosts do: by TERM, and KILL if need be."""
    if transport == "stdio":
        recorder = Measured(command, stdin=PIPE)
        recorder.stdin.write("".join(json.dumps(message) + "\n" for message in HOST_SAYS).encode())
        recorder.stdin.flush()
        recorder.watcher.join(RECORDED_SECONDS)
    else:
        recorder = Measured(command, stdout=PIPE)
        waits = ["--timeout", "1s", "--startup-timeout", "1s"]
        host = ["run", "--case", "tools/call", *waits, "--url", recorder.stdout.readline().decode().strip()]
        subprocess.run([BINARY, *host], stdout=DEVNULL, stderr=DEVNULL, check=False)
    for ending in (signal.SIGTERM, signal.SIGKILL):
        os.kill(recorder.pid, ending)
        recorder.watcher.join(5)
    return recorder.finish()


def measure(row: str, printing: threading.Lock) -> Measured:
    fault, transport, mode = row.split()
    with target(BINARY, transport, "--fault", fault) as words, tempfile.TemporaryDirectory() as out:
        command = [BINARY, *MODES[mode], "--out", out, *words]
        done = record(command, transport) if mode == "record" else Measured(command).finish()
    with printing:
        print(
            f"{row:<36} exit {done.returncode:<4}{done.seconds:5.1f} s {done.peak_mib:5.0f} MiB", flush=True
        )
    return done


def main() -> None:
    table = subprocess.check_output([BINARY, "serve", "--list-hostile-faults"], text=True).splitlines()[1:]
    rows = [
        f"{fault} {transport} {mode}"
        for fault, transports, *_ in (line.split("\t") for line in table)
        for transport in transports.split(",")
        for mode in MODES
        if (transport, mode) != ("ws", "record")
    ]
    printing = threading.Lock()
    with ThreadPoolExecutor(int(os.environ.get("JOBS", "6"))) as pool:
        results = list(pool.map(lambda row: measure(row, printing), filter(re.compile(PATTERN).search, rows)))
    peak = max(result.peak_mib for result in results)
    print(
        f"{len(results)} runs, the longest {max(result.seconds for result in results):.0f} s, at most {peak:.0f} MiB"
    )
    sys.exit(peak > MEMORY_LIMIT_MIB)


if __name__ == "__main__":
    main()
