"""Runs each mode on Linux and under Wine, and fails where the verdicts differ or a process is left.

Start it with check.sh, which builds both binaries and sets Wine up.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LINUX_BINARY, WINDOWS_BINARY = sys.argv[1:]
DRIVE = Path(os.environ["WINEPREFIX"], "drive_c")
OPENING = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "host", "version": "1"},
}
HOST_SAYS = [
    {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": OPENING},
    {"jsonrpc": "2.0", "method": "notifications/initialized"},
    {"jsonrpc": "2.0", "id": 2, "method": "tools/list"},
]


@dataclass
class Trial:
    flags: str
    # What the binary is given when it is started as the server or the client.
    other_side: str
    verdict: str
    through_shim: bool = False


FUZZ = "fuzz --seed 1 --runs 100 --fail-fast"
BENCH = "bench --rate 200 --duration 1 --warmup 0 --sessions 2"
ON_HTTP = "--url http://127.0.0.1:{port}/mcp"
SERVE_HTTP = "serve --transport http --port {port}"
TRIALS = [
    Trial("run", "serve", "pass"),
    Trial("run", "serve", "pass", through_shim=True),
    Trial(f"run {ON_HTTP}", SERVE_HTTP, "pass", through_shim=True),
    Trial("run --url ws://127.0.0.1:{port}/mcp", "serve --transport ws --port {port}", "pass"),
    Trial("run --url http://127.0.0.1:{port}/sse", "serve --transport sse --port {port}", "pass"),
    Trial("run", "serve --fault banner-on-stdout", "fail", through_shim=True),
    Trial("run", "serve --fault path-traversal", "fail"),
    Trial("run", "serve --fault dies-on-valid-request", "fail", through_shim=True),
    Trial(
        "run --fail-on should --case lifecycle/*",
        "serve --fault ignores-end-of-input",
        "fail",
        through_shim=True,
    ),
    Trial(f"run {ON_HTTP}", f"{SERVE_HTTP} --fault foreign-origin-served", "fail"),
    Trial("run --case tools/*", "serve --fault escaping-grandchild", "pass", through_shim=True),
    Trial(FUZZ, "serve", "pass", through_shim=True),
    Trial(FUZZ, "serve --fault decodes-each-read", "fail"),
    Trial(BENCH, "serve", "pass", through_shim=True),
    Trial(f"{BENCH} {ON_HTTP}", SERVE_HTTP, "pass"),
    Trial(f"{BENCH} --tool always_fail", "serve", "fail"),
    Trial("record", "serve --fault clinging-grandchild", "pass", through_shim=True),
    Trial("record", "serve --fault banner-on-stdout", "fail"),
    Trial("client", "reference-client", "pass"),
    Trial("client --transport stdio", "reference-client", "pass", through_shim=True),
    Trial(
        "client --transport stdio --fail-on should --scenario stdio/*",
        "reference-client --fault stdio/shutdown-escalates",
        "fail",
    ),
    Trial(
        "client --transport stdio --fail-on should --scenario stdio/*",
        "reference-client --fault stdio/shutdown-closes-stdin-first",
        "fail",
        through_shim=True,
    ),
]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def processes_of(folder: str) -> list[str]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"TRIAL={folder}".encode() in (process / "environ").read_bytes():
                found.append((process / "cmdline").read_text())
        except OSError:
            continue
    return found


def left_behind(folder: str) -> list[str]:
    # Wine's own console host takes a moment to follow its process.
    for _ in range(50):
        if not processes_of(folder):
            break
        time.sleep(0.1)
    return processes_of(folder)


def act_as_host(recorder: subprocess.Popen[bytes]) -> None:
    for message in HOST_SAYS:
        recorder.stdin.write(json.dumps(message).encode() + b"\n")
        recorder.stdin.flush()
        if "id" in message:
            next(line for line in recorder.stdout if b'"result"' in line)


def play(trial: Trial, on_wine: bool) -> dict[str, Any]:
    # On drive C, a path can climb to a file that Windows has.
    with tempfile.TemporaryDirectory(dir=DRIVE, suffix=" with space") as folder:
        own, other = [LINUX_BINARY], LINUX_BINARY
        if on_wine:
            own, other = ["wine64", WINDOWS_BINARY], "Z:" + WINDOWS_BINARY.replace("/", "\\")
            if trial.through_shim:
                Path(folder, "shim.cmd").write_text(f'@"{other}" %*\r\n')
                other = ".\\shim"
        port = free_port()
        flags, other_side = (text.format(port=port).split() for text in [trial.flags, trial.other_side])
        with subprocess.Popen(
            [*own, *flags, "--out", "out", "--", other, *other_side],
            env=os.environ | {"TRIAL": folder},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            if trial.flags == "record":
                act_as_host(process)
            process.communicate(timeout=600)
        report = json.loads(Path(folder, "out/report.json").read_text())
        return {
            "exit code": process.returncode,
            "verdict": report["verdict"],
            "findings": {(it["level"], it["requirement"]) for it in report["findings"]},
            "requirements": {(it["id"], it["revision"], it["status"]) for it in report["requirements"]},
            "processes left": left_behind(folder),
        }


def main() -> None:
    failed = 0
    for trial in TRIALS:
        linux, wine = play(trial, on_wine=False), play(trial, on_wine=True)
        problems = []
        for name, expected in linux.items():
            if wine[name] != expected and isinstance(expected, set):
                problems.append(
                    f"{name}: only on Linux {expected - wine[name]}, only under Wine {wine[name] - expected}"
                )
            elif wine[name] != expected:
                problems.append(f"{name}: {expected} on Linux, {wine[name]} under Wine")
        if wine["verdict"] != trial.verdict or wine["processes left"]:
            problems.append(
                f"expected {trial.verdict} and no process; got {wine['verdict']}, {wine['processes left']}"
            )
        failed += bool(problems)
        name = f"{trial.flags} -- {'shim.cmd ' if trial.through_shim else ''}{trial.other_side}"
        print(
            f"{'FAILED' if problems else 'same':6}  {wine['verdict']:4}  {name}",
            *problems,
            sep="\n    ",
            flush=True,
        )
    print(f"{len(TRIALS) - failed} passed, {failed} failed")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
