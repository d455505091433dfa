"""Collects the licences of the crates that are compiled into the binary, most of which must ship with it."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

LICENCE_FILE = re.compile(r"(licen[cs]e|copying|copyright|notice)(?!s?\.(rs|yml)$)", re.IGNORECASE)
SEPARATOR = "\n\n" + "=" * 80 + "\n"


def dependencies(root: Path, target: str) -> list[dict[str, Any]]:
    def cargo(*arguments: str) -> str:
        return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=root, encoding="utf-8")

    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", f"--target={target}")
    # The first line is our own crate.
    used = {tuple(line.split()[:2]) for line in tree.splitlines()[1:]}
    packages = json.loads(cargo("metadata", "--format-version=1", f"--filter-platform={target}"))["packages"]
    return [package for package in packages if (package["name"], f"v{package['version']}") in used]


def licence_texts(package: dict[str, Any]) -> list[str]:
    folder = Path(package["manifest_path"]).parent
    # A crate that bundles other code has that code's licence in a folder below.
    files = [path for path in sorted(folder.rglob("*")) if LICENCE_FILE.match(path.name) and path.is_file()]
    texts = [path.read_text(encoding="utf-8", errors="replace").strip() for path in files]
    return texts or ["No licence file is published with these crates. Their manifests name the licence."]


def notices(root: Path, target: str) -> bytes:
    """Each different text once, under the crates that have it."""
    crates_by_text: dict[str, set[str]] = defaultdict(set)
    for package in dependencies(root, target):
        for text in licence_texts(package):
            crates_by_text[text].add(f"{package['name']} {package['version']} ({package['license']})")
    sections = ["\n".join([*sorted(crates), "", text]) for text, crates in crates_by_text.items()]
    return SEPARATOR.join(["This program contains the following Rust crates.", *sections]).encode() + b"\n"
