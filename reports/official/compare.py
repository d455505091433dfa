#!/usr/bin/env python3
"""Runs the official conformance suite and mcp-conform on the same servers and drivers, and prints the page.

Usage: compare.py CONFORMANCE MCP_CONFORM [NAME=COMMAND]...
Each NAME=COMMAND is one more server, which must listen at http://127.0.0.1:$PORT/mcp.
The official mocks listen on every interface, so run this in a network namespace, as regenerate.sh does.
"""

import csv
import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
OFFICIAL, OURS, *MORE_SERVERS = sys.argv[1:]
PORT = 8001
NEWEST = "2026-07-28"
REFERENCE = f"{OURS} serve --transport http --port {PORT} --quirk skills"
SERVERS = dict(server.split("=", 1) for server in MORE_SERVERS)
DRIVERS = ["typescript", "python", "rust"]

# The official verdict and ours, by scenario.
Verdicts = dict[str, tuple[str, str]]


def table(name: str) -> list[dict[str, str]]:
    with open(HERE / name, encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def listed(side: str) -> dict[str, str]:
    """Each official scenario, with the newest revision that it is for."""
    section = output_of(OFFICIAL, "list").split(f"{side} scenarios")[1].split("\n\n")[0]
    found = re.findall(r"- (\S+) \[(?:.*,)?(.*)\]", section)
    return {name: NEWEST if revision == "extension" else revision for name, revision in found}


def official_verdict(*arguments: str) -> str:
    with tempfile.TemporaryDirectory() as out:
        output_of(OFFICIAL, *arguments, "--output-dir", out)
        checks = [check for path in Path(out).rglob("checks.json") for check in json.loads(path.read_text())]
    # Every scenario has these, also one that is skipped.
    statuses = {it["status"] for it in checks if "wire-schema" not in it["id"] or it["status"] != "SUCCESS"}
    ranks = [("FAILURE", "fail"), ("WARNING", "warning"), ("SUCCESS", "pass")]
    return next((verdict for status, verdict in ranks if status in statuses), "untested")


def our_verdict(findings: list[Any], rows: list[Any]) -> str:
    levels = {finding["level"] for finding in findings}
    if "must" in levels:
        return "fail"
    if any(row["status"] == "fail" for row in rows):
        return "warning"
    return "pass" if any(row["status"] == "pass" for row in rows) else "untested"


def wait_for_port() -> None:
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", PORT)) == 0:
                return
        time.sleep(0.1)
    sys.exit("compare.py: the server does not listen")


def test_server(command: str, scenarios: str = "*") -> Verdicts:
    url = f"http://127.0.0.1:{PORT}/mcp"
    mapped = {row["scenario"]: row["requirements"].split() for row in table("scenarios.tsv")}
    environment = os.environ | {"PORT": str(PORT)}
    quiet = subprocess.DEVNULL
    server = subprocess.Popen(shlex.split(command), env=environment, stdout=quiet, stderr=quiet)
    try:
        wait_for_port()
        report = json.loads(
            output_of(OURS, "run", "--json", "--no-settings", "--official-tools", "--url", url)
        )
        verdicts = {}
        for scenario in (it for it in listed("Server") if fnmatch(it, scenarios)):
            rows = [
                row
                for row in report["requirements"]
                if any(fnmatch(row["id"], it) for it in mapped[scenario])
            ]
            ids = {row["id"] for row in rows}
            ours = our_verdict([it for it in report["findings"] if it["requirement"] in ids], rows)
            verdicts[scenario] = official_verdict("server", "--url", url, "--scenario", scenario), ours
        return verdicts
    finally:
        server.terminate()
        server.wait()


def test_driver(sdk: str) -> Verdicts:
    driver = [str(HERE / "../../fixtures/real/drive.sh"), sdk]

    def play(scenario: str, revision: str) -> tuple[str, str]:
        chosen = ["client", "--scenario", scenario]
        official = official_verdict(
            *chosen, "--spec-version", revision, "--force", "--command", shlex.join(driver)
        )
        report = json.loads(
            output_of(OURS, *chosen, "--revision", revision, "--json", "--no-settings", "--", *driver)
        )
        return official, our_verdict(report["findings"], report["cases"])

    scenarios = listed("Client")
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(scenarios, pool.map(play, scenarios, scenarios.values()), strict=True))


def print_table(results: dict[str, Verdicts], checks: dict[str, str], reasons: list[str]) -> None:
    """`reasons` gains the explanation of each verdict that differs."""
    print("| Official scenario | Our checks |", " | ".join(results), "|")
    print("|---" * (len(results) + 2) + "|")
    for scenario, ours in checks.items():
        cells = [
            cell(subject, scenario, *verdicts[scenario], reasons) if scenario in verdicts else ""
            for subject, verdicts in results.items()
        ]
        print(f"| `{scenario}` | {ours} |", " | ".join(cells), "|")


def cell(subject: str, scenario: str, official: str, ours: str, reasons: list[str]) -> str:
    if official == ours:
        return ours
    for row in table("differences.tsv"):
        if subject in row["subject"].split() and any(
            fnmatch(scenario, it) for it in row["scenarios"].split()
        ):
            if row["why"] not in reasons:
                reasons.append(row["why"])
            return f"**{official} / {ours}** ({reasons.index(row['why']) + 1})"
    print(f"compare.py: unexplained: {subject} {scenario} {official} / {ours}", file=sys.stderr)
    return f"**{official} / {ours}** (unexplained)"


def main() -> None:
    servers = {name: test_server(command) for name, command in SERVERS.items()}
    # It lacks the tools and resources that the other scenarios name.
    servers["reference"] = test_server(REFERENCE, "sep-2640-*")
    drivers = {sdk: test_driver(sdk) for sdk in DRIVERS}
    pairs = [pair for verdicts in [*servers.values(), *drivers.values()] for pair in verdicts.values()]
    agreed = sum(official == ours for official, ours in pairs)
    version = output_of(OFFICIAL, "--version").strip()
    print((HERE / "introduction.txt").read_text().format(version=version, agreed=agreed, all=len(pairs)))
    reasons: list[str] = []
    print("## Servers\n")
    rules = {row["scenario"]: row["requirements"].split() for row in table("scenarios.tsv")}
    print_table(servers, {name: ", ".join(f"`{it}`" for it in ids) for name, ids in rules.items()}, reasons)
    print("\n## Clients\n")
    print_table(drivers, dict.fromkeys(listed("Client"), "The same name"), reasons)
    print("\n## Why verdicts differ\n")
    for number, reason in enumerate(reasons, 1):
        print(f"{number}. {reason}")


main()
