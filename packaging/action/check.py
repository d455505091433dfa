"""Runs the action's scripts as a Linux runner would, against a release that is served on loopback.

Usage: check.py DIR    (a folder that packaging/build.sh has written)
"""

import http.server
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
PACKAGES = Path(sys.argv.pop(1)).resolve()
[CHECKSUM] = PACKAGES.glob("*.tar.*.sha256")
ARCHIVE = CHECKSUM.stem
VERSION = ARCHIVE.removeprefix("mcp-conform-").split(f"-{platform.machine()}")[0]


class Release(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        name = self.path.removeprefix(f"/team/mcp-conform/releases/download/v{VERSION}/")
        # GitHub sends each download on to another address.
        if name != self.path:
            self.send_response(302)
            self.send_header("Location", f"/{name}")
            self.end_headers()
            return
        status, body = self.server.files.get(name[1:], (404, b"Not Found"))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Action(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" with space")))
        self.server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Release))
        self.server.files = {name: (200, (PACKAGES / name).read_bytes()) for name in [ARCHIVE, CHECKSUM.name]}
        self.server.requests = []
        threading.Thread(target=self.server.serve_forever).start()
        self.addCleanup(self.server.shutdown)

    def step(self, script, **variables):
        """Returns the exit code, the step's outputs and its log."""
        outputs = self.folder / "outputs"
        outputs.write_text("")
        runner = {
            "PATH": os.environ["PATH"],
            "GITHUB_ACTION_PATH": str(HERE.parent.parent),
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_SERVER_URL": f"http://127.0.0.1:{self.server.server_port}",
            "ACTION_REPOSITORY": "team/mcp-conform",
            "RUNNER_TEMP": str(self.folder),
            "RUNNER_OS": "Linux",
            "RUNNER_ARCH": "X64" if platform.machine() == "x86_64" else "ARM64",
        }
        ended = subprocess.run(
            [shutil.which("bash"), HERE / script],
            check=False,
            env=runner | variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        given = dict(line.split("=", 1) for line in outputs.read_text().splitlines())
        return ended.returncode, given, ended.stdout + ended.stderr

    def run_with(self, folder, system="Linux", **inputs):
        inputs = {
            "mode": "run",
            "out": "report",
            "command": "",
            "url": "",
            "baseline": "",
            "fail_on": "",
            "args": "",
        } | inputs
        variables = {f"INPUT_{name.upper()}": value for name, value in inputs.items()}
        return self.step("run.sh", INSTALL_FOLDER=str(folder), RUNNER_OS=system, **variables)

    def install_stand_in(self, name):
        """A program that prints its arguments, a line each."""
        program = self.folder / "bin" / name
        program.parent.mkdir()
        program.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
        program.chmod(0o755)

    def test_a_release_is_downloaded_once_and_runs_each_mode(self):
        code, outputs, log = self.step("download.sh")
        self.assertEqual((code, outputs["installed"]), (0, "true"), log)
        self.server.requests.clear()
        self.assertEqual((self.step("download.sh")[1], self.server.requests), (outputs, []))

        server = shlex.join([f"{outputs['folder']}/bin/mcp-conform", "serve"])
        for mode, args, fault, wanted in [
            ("run", "--case lifecycle/ping", "", 0),
            ("run", "--case lifecycle/ping", "--fault banner-on-stdout", 1),
            ("fuzz", "--runs 3 --seed 1 --fail-fast", "", 0),
            ("bench", """--duration 0.3 --warmup 0 --tool add --args '{"a": 1, "b": 2}'""", "", 0),
        ]:
            code, given, log = self.run_with(
                outputs["folder"], mode=mode, args=args, command=f"{server} {fault}", fail_on="must"
            )
            self.assertEqual((code, given), (wanted, {"exit-code": str(wanted)}), log)
            self.assertEqual(json.loads((self.folder / "report/report.json").read_text())["kind"], mode)

    def test_a_download_that_cannot_be_trusted_is_not_unpacked(self):
        good = dict(self.server.files)
        for name, reply, words in [
            (ARCHIVE, (200, good[ARCHIVE][1] + b"\0" * 4), "does not match its checksum"),
            (CHECKSUM.name, (200, b""), "does not match its checksum"),
            (CHECKSUM.name, (404, b""), "status 404"),
            (ARCHIVE, (403, b""), "status 403"),
        ]:
            self.server.files = good | {name: reply}
            code, outputs, log = self.step("download.sh")
            self.assertTrue(code == 1 and words in log, log)
            self.assertEqual([path for path in Path(outputs["folder"]).rglob("*") if path.is_file()], [])

    def test_each_runner_asks_for_its_archive_and_builds_without_one(self):
        self.server.files = {}
        keys = set()
        for system, processor, ending in [
            ("Linux", "X64", "x86_64-unknown-linux-gnu.tar.xz"),
            ("Linux", "ARM64", "aarch64-unknown-linux-gnu.tar.xz"),
            ("macOS", "X64", "x86_64-apple-darwin.tar.xz"),
            ("macOS", "ARM64", "aarch64-apple-darwin.tar.xz"),
            ("Windows", "X64", "x86_64-pc-windows-msvc.tar.gz"),
        ]:
            code, outputs, log = self.step("download.sh", RUNNER_OS=system, RUNNER_ARCH=processor)
            self.assertEqual((code, outputs["installed"]), (0, "false"), log)
            self.assertEqual(self.server.requests[-1], f"/mcp-conform-{VERSION}-{ending}")
            keys.add(outputs["cache-key"])
        self.assertEqual(len(keys), 5)

    def test_the_build_goes_where_the_cache_looks_or_says_that_it_needs_rust(self):
        self.install_stand_in("cargo")
        log = self.step("build.sh", PATH=f"{self.folder}/bin", INSTALL_FOLDER="the folder")[2]
        self.assertEqual(log.splitlines()[-2:], ["--root", "the folder"])
        code, _, log = self.step("build.sh", PATH=str(self.folder), INSTALL_FOLDER="the folder")
        self.assertTrue(code == 1 and "no Rust" in log, log)

    def test_inputs_are_split_and_never_evaluated(self):
        self.install_stand_in("mcp-conform")
        log = self.run_with(
            self.folder, command="node 'my $(id).js' *", args="--skip `id`\n--json", url="a b"
        )[2]
        self.assertEqual(
            log.splitlines()[2:], ["--url=a b", "--skip", "`id`", "--json", "--", "node", "my $(id).js", "*"]
        )
        log = self.run_with(self.folder, "Windows", command=r'node dist\server.js "D:\my data\"')[2]
        self.assertEqual(log.splitlines()[-2:], [r"dist\server.js", "D:\\my data\\"])
        log = self.run_with(self.folder, command="node a. \\\n  --name ''")[2]
        self.assertEqual(log.splitlines()[-4:], ["node", "a.", "--name", ""])
        for wrong in [{"mode": "login"}, {"command": "node 'server.js"}]:
            self.assertEqual(self.run_with(self.folder, **wrong)[:2], (2, {"exit-code": "2"}))


if __name__ == "__main__":
    unittest.main()
