"""How the harness's own CPU time and memory grow when the work grows tenfold.

Usage: python3 benches/scaling.py BINARY
"""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from subprocess import PIPE

from measure import Measured
from run_time import INITIALIZE

BINARY = sys.argv[1]
CASE = "title: A ping\nsteps:\n  - request: { method: ping }\n  - expect: { result: {} }\n"
FLOW = "flows:\n  - steps: [{ tool: find_0, args: {} }, { think: 1s }, { tool: find_0, args: {} }]\n"


def server(tools: int = 1, result_bytes: int = 10) -> list[str]:
    return [
        "--",
        sys.executable,
        str(Path(__file__).with_name("sized_server.py")),
        str(tools),
        str(result_bytes),
    ]


def many_tools(count: int, out: str) -> Measured:
    return Measured([BINARY, "run", "--out", out, *server(tools=count)])


def large_results(mib: int, out: str) -> Measured:
    return Measured([BINARY, "run", "--out", out, *server(result_bytes=mib << 20)])


def many_cases(count: int, out: str) -> Measured:
    for number in range(count):
        Path(out, f"ping-{number}.yaml").write_text(CASE)
    return Measured([BINARY, "run", "--out", out, "--cases", out, "--case", "ping-*", *server()])


def long_bench(seconds: int, out: str) -> Measured:
    return Measured([BINARY, "bench", "--out", out, "--warmup", "0", "--duration", f"{seconds}s", *server()])


def long_recording(calls: int, out: str) -> Measured:
    recorder = Measured([BINARY, "record", "--out", out, *server()], stdin=PIPE, stdout=PIPE)
    call = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "find_0", "arguments": {}}}
    opening = [INITIALIZE, {"jsonrpc": "2.0", "method": "notifications/initialized"}]
    for message in [*opening, *({**call, "id": 2 + number} for number in range(calls))]:
        recorder.stdin.write(json.dumps(message).encode() + b"\n")
        recorder.stdin.flush()
        if "id" in message:
            recorder.stdout.readline()
    recorder.stdin.close()
    return recorder


def large_contract(count: int, out: str) -> Measured:
    """Every tool's schema differs from the stored one."""
    contract = Path(out, "contract.json")
    run = [BINARY, "run", "--case", "lifecycle/opening", "--contract", str(contract)]
    Measured([*run, "--update-contract", *server(tools=count)]).finish()
    contract.write_text(contract.read_text().replace('"integer"', '"number"'))
    return Measured([*run, "--out", out, *server(tools=count)])


def many_skills(count: int, out: str) -> Measured:
    command = [sys.executable, str(Path(__file__).with_name("sized_skills_server.py")), str(count)]
    flags = ["--revision", "2026-07-28", "--case", "skills/entries"]
    return Measured([BINARY, "run", "--out", out, *flags, "--", *command])


def many_users(count: int, out: str) -> Measured:
    Path(out, "flow.yaml").write_text(FLOW)
    load = [
        "--scenario",
        f"{out}/flow.yaml",
        "--sessions",
        "1",
        "--concurrency",
        str(count),
        "--duration",
        "5s",
    ]
    return Measured([BINARY, "bench", "--out", out, *load, *server()])


WORKLOADS: list[tuple[str, Callable[[int, str], Measured], list[int]]] = [
    ("tools", many_tools, [100, 1_000, 10_000]),
    ("MiB in each result", large_results, [1, 10]),
    ("cases", many_cases, [1_000, 10_000]),
    ("seconds of bench", long_bench, [3, 30]),
    ("recorded calls", long_recording, [5_000, 50_000]),
    ("tools in a contract", large_contract, [500, 5_000]),
    ("skills", many_skills, [1_000, 10_000]),
    ("users of a flow", many_users, [1_000, 10_000]),
]


def main() -> None:
    for unit, start, sizes in WORKLOADS:
        smaller = None
        for size in sizes:
            with tempfile.TemporaryDirectory() as out:
                done = start(size, out).finish()
            if done.returncode > 1:
                sys.exit(f"{size} {unit} could not be tested")
            line = f"{size:>6} {unit:<21}{done.seconds:6.1f} s, CPU {done.cpu_seconds:5.2f} s, {done.peak_mib:4.0f} MiB"
            if smaller:
                line += f"   CPU x{done.cpu_seconds / smaller.cpu_seconds:.1f}"
                line += f", memory x{done.peak_mib / smaller.peak_mib:.1f}"
            print(line, flush=True)
            smaller = done


if __name__ == "__main__":
    main()
