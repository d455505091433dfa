"""Installs the packages in DIR in each way that a user can, far from the checkout and without Rust.

Usage: check.py DIR [SERVER COMMAND...]

Each installed command must pass `run --demo`, and test the server if one is named.
"""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

UV = "uv==0.13.15"
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
Command = list[str | Path]


def expect(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {what}")


def execute(command: Command, code: int = 0) -> subprocess.CompletedProcess[str]:
    program = shutil.which(str(command[0])) or command[0]
    ended = subprocess.run(
        [program, *command[1:]], stdin=subprocess.DEVNULL, check=False, capture_output=True, encoding="utf-8"
    )
    expect(
        ended.returncode == code, f"{command} exited with {ended.returncode}\n{ended.stdout}{ended.stderr}"
    )
    return ended


def hide_rust() -> None:
    folders = os.environ["PATH"].split(os.pathsep)
    os.environ["PATH"] = os.pathsep.join(it for it in folders if not shutil.which("cargo", path=it))


def from_archive(packages: Path) -> Command:
    [checksum] = packages.glob("*.tar.*.sha256")
    digest, name = checksum.read_text().split()
    expect(hashlib.sha256((packages / name).read_bytes()).hexdigest() == digest, "the checksum is right")
    with tarfile.open(packages / name) as archive:
        archive.extractall(filter="data")
    return [Path(name.split(".tar.")[0], "mcp-conform").resolve()]


def pip_install(requirement: str | Path, program: str) -> Path:
    execute([sys.executable, "-m", "venv", "venv"])
    programs = Path("venv", PROGRAMS).resolve()
    execute([programs / "python", "-m", "pip", "install", requirement])
    return programs / program


def by_pip(packages: Path) -> Command:
    [wheel] = packages.glob("*.whl")
    return [pip_install(wheel, "mcp-conform")]


def by_uvx(packages: Path) -> Command:
    [wheel] = packages.glob("*.whl")
    return [pip_install(UV, "uvx"), "--offline", "--python", sys.executable, "--from", wheel, "mcp-conform"]


def by_npm_install(packages: Path) -> Command:
    Path("package.json").write_text("{}")
    execute(["npm", "install", "--offline", "--ignore-scripts", *packages.glob("*.tgz")])
    return [
        Path(
            "node_modules/.bin/mcp-conform.cmd" if os.name == "nt" else "node_modules/.bin/mcp-conform"
        ).resolve()
    ]


def by_npx(packages: Path) -> Command:
    files = [f"--package={file}" for file in packages.glob("*.tgz")]
    return ["npx", "--yes", "--offline", *files, "mcp-conform"]


def check_runs(command: Command, server: list[str]) -> None:
    for target in [["--demo"], ["--", *server]] if server else [["--demo"]]:
        report = json.loads(execute([*command, "run", "--json", *target]).stdout)
        working = [item for item in report["items"] if item["status"] == "works"]
        expect(report["verdict"] == "pass" and len(working) > 0, f"{target} passes, with an item that works")
    execute([*command, "run", "--", "./no-such-server"], code=3)


def check_notices() -> None:
    """Each way of installing has put its files below the working directory."""
    texts = [path.read_text(encoding="utf-8") for path in Path().rglob("THIRD-PARTY-NOTICES")]
    expect(any("Tokio Contributors" in text for text in texts), "the licences of the crates are installed")


def record(launcher: Command, script: str) -> subprocess.Popen[bytes]:
    command = [*launcher, "record", "--out", "recorded", "--", "sh", "-c", script]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def has_ended(process_id: int) -> bool:
    for _ in range(600):
        state = subprocess.run(
            ["ps", "-o", "stat=", "-p", str(process_id)], check=False, capture_output=True
        ).stdout
        if not state or b"Z" in state:
            return True
        time.sleep(0.1)
    return False


def check_transparency(launcher: Command) -> None:
    """A host that starts `record` through the launcher sees what it would see of its server."""
    process = record(launcher, "cat; echo log >&2; exit 7")
    sent = b"\xff\r\n" + b"x" * 300_000
    expect(process.communicate(sent, timeout=60) == (sent, b"log\n"), "the streams pass unchanged")
    expect(process.returncode == 7, "the exit code passes")

    for sent_signal in [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL]:
        with record(launcher, "echo $$; exec sleep 120") as process:
            server = int(process.stdout.readline())
            process.send_signal(sent_signal)
            expect(process.wait(60) == -sent_signal, f"it ends by {sent_signal.name}, as its server does")
            expect(has_ended(server), f"{sent_signal.name} reaches the server")

    with record(launcher, "exec >&-; exec sleep 120") as process:
        expect(process.stdout.read() == b"" and process.poll() is None, "the end of stdout passes")
        process.terminate()


def check_missing_binary(launcher: Command) -> None:
    [platform] = Path("node_modules").glob("@mcp-conform/*")
    shutil.rmtree(platform)
    expect(platform.name in execute(launcher, code=2).stderr, "the missing package is named")


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    packages, server = Path(sys.argv[1]).resolve(), sys.argv[2:]
    hide_rust()
    ways: list[Callable[[Path], Command]] = [from_archive, by_pip, by_uvx, by_npm_install, by_npx]
    for install in ways:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            # A cache would hold an earlier build of the same version.
            os.environ.update(UV_CACHE_DIR=f"{folder}/uv", npm_config_cache=f"{folder}/npm")
            os.chdir(folder)
            command = install(packages)
            check_runs(command, server)
            check_notices()
            if install is by_npm_install:
                if os.name == "posix":
                    check_transparency(command)
                check_missing_binary(command)
            os.chdir(packages)
        print(f"ok  {install.__name__.replace('_', ' ')}", flush=True)


if __name__ == "__main__":
    main()
