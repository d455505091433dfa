"""Builds the wheel with maturin, and packs the wheel's binary for the other ways of installing.

Start it with build.sh, which installs the tools.
"""

import argparse
import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

from notices import notices

ROOT = Path(__file__).resolve().parent.parent
CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
NAME: str = CRATE["name"]
VERSION: str = CRATE["version"]
PROGRAM = NAME + (".exe" if os.name == "nt" else "")
NOTICES = "THIRD-PARTY-NOTICES"

# Rust's name for each platform, and Node's for its system and processor.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": ("linux", "x64"),
    "aarch64-unknown-linux-gnu": ("linux", "arm64"),
    "x86_64-apple-darwin": ("darwin", "x64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
    "x86_64-pc-windows-msvc": ("win32", "x64"),
}


def rustc_says(question: str) -> str:
    return subprocess.check_output(["rustc", "--print", question], text=True).strip()


def compiler_flags(target: str) -> list[str]:
    """Keeps this machine's folders out of the binary's panic messages."""
    subprocess.run(["cargo", "fetch", "--locked", "--quiet"], cwd=ROOT, check=True)
    cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    folders = {ROOT: NAME, Path(rustc_says("sysroot")): "rust"}
    for registry in sorted(cargo_home.glob("registry/src/*")):
        folders[registry] = "crates"
    flags = [f"--remap-path-prefix={folder}={shown}" for folder, shown in folders.items()]
    if "windows" in target:
        # Or it would need the Visual C++ runtime to be installed.
        flags.append("-Ctarget-feature=+crt-static")
    return flags


def build_wheel(folder: Path, target: str, is_dev: bool) -> Path:
    environment = dict(os.environ)
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])
    command = [sys.executable, "-m", "maturin", "build", "--out", str(folder)]
    if is_dev:
        command += ["--profile", "dev", "--auditwheel", "skip"]
    else:
        environment["CARGO_ENCODED_RUSTFLAGS"] = "\x1f".join(compiler_flags(target))
        command += ["--profile", "dist", "--target", target]
        if "linux" in target:
            command += ["--zig", "--compatibility", "manylinux_2_28"]
    subprocess.run(command, cwd=ROOT, env=environment, check=True)
    return next(folder.glob("*.whl"))


def write_wheel(out: Path, folder: Path, wheel: Path, licences: bytes) -> None:
    """Maturin packs only the licence files of the source tree."""
    tool = [sys.executable, "-m", "wheel"]
    subprocess.run([*tool, "unpack", "--dest", folder, wheel], stdout=subprocess.DEVNULL, check=True)
    [metadata] = folder.glob("*/*.dist-info")
    (metadata / NOTICES).write_bytes(licences)
    subprocess.run([*tool, "pack", "--dest-dir", out, metadata.parent], stdout=subprocess.DEVNULL, check=True)


def binary_in(wheel: Path) -> bytes:
    with zipfile.ZipFile(wheel) as contents:
        return contents.read(next(name for name in contents.namelist() if name.endswith(f"/{PROGRAM}")))


def write_archive(out: Path, target: str, binary: bytes, licences: bytes) -> None:
    folder = f"{NAME}-{VERSION}-{target}"
    # The `tar` of Windows 10 cannot read xz.
    compression = "gz" if "windows" in target else "xz"
    path = out / f"{folder}.tar.{compression}"
    files = {name: (ROOT / name).read_bytes() for name in ["LICENSE", "README.md"]}
    files |= {PROGRAM: binary, NOTICES: licences}
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size = len(content)
            entry.mode = 0o755 if name == PROGRAM else 0o644
            entry.mtime = int((ROOT / "Cargo.toml").stat().st_mtime)
            archive.addfile(entry, io.BytesIO(content))
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    (out / f"{path.name}.sha256").write_bytes(f"{digest}  {path.name}\n".encode())


def pack_for_npm(out: Path, folder: Path, manifest: dict[str, Any]) -> None:
    shared = {"version": VERSION, "description": CRATE["description"], "license": CRATE["license"]}
    # npm accepts provenance only from the repository that a package names.
    if "GITHUB_REPOSITORY" in os.environ:
        address = f"git+{os.environ['GITHUB_SERVER_URL']}/{os.environ['GITHUB_REPOSITORY']}.git"
        shared["repository"] = {"type": "git", "url": address}
    (folder / "package.json").write_text(json.dumps(manifest | shared, indent=2) + "\n", encoding="utf-8")
    shutil.copy(ROOT / "LICENSE", folder)
    npm = shutil.which("npm") or "npm"
    command = [npm, "pack", "--loglevel=error", "--pack-destination", str(out)]
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)


def write_platform_package(out: Path, folder: Path, target: str, binary: bytes, licences: bytes) -> None:
    folder.mkdir()
    (folder / NOTICES).write_bytes(licences)
    (folder / PROGRAM).write_bytes(binary)
    (folder / PROGRAM).chmod(0o755)
    system, processor = PLATFORMS[target]
    manifest = {
        "name": f"@{NAME}/{system}-{processor}",
        "os": [system],
        # Windows on Arm runs x64 programs.
        "cpu": [processor, "arm64"] if system == "win32" else [processor],
        # Yarn would otherwise leave the binary in a zip file.
        "preferUnplugged": True,
    }
    if system == "linux":
        manifest["libc"] = ["glibc"]
    pack_for_npm(out, folder, manifest)


def write_launcher_package(out: Path, folder: Path) -> None:
    folder.mkdir()
    # Read as text, so that its `#!` line ends in LF even from a checkout with CRLF.
    launcher = (ROOT / "packaging" / "launcher.js").read_text(encoding="utf-8")
    (folder / "launcher.js").write_bytes(launcher.encode())
    shutil.copy(ROOT / "README.md", folder)
    manifest = {
        "name": NAME,
        "keywords": CRATE["keywords"],
        "bin": {NAME: "launcher.js"},
        "engines": {"node": ">=18"},
        "optionalDependencies": {f"@{NAME}/{system}-{cpu}": VERSION for system, cpu in PLATFORMS.values()},
    }
    pack_for_npm(out, folder, manifest)


def main() -> None:
    parser = argparse.ArgumentParser(prog="packaging/build.sh")
    parser.add_argument("out", metavar="DIR", type=Path, help="the folder for the packages")
    parser.add_argument("--dev", action="store_true", help="pack an unoptimised build, for this machine only")
    arguments = parser.parse_args()
    # Asked now, and not after a build of many minutes.
    for program in ["cargo", "npm"]:
        if not shutil.which(program):
            parser.error(f"{program} is needed, and is not in PATH")
    target = rustc_says("host-tuple")
    if target not in PLATFORMS:
        parser.error(f"there are no packages for {target}; use `cargo install --locked --path .`")
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch:
        wheel = build_wheel(Path(scratch, "wheel"), target, arguments.dev)
        binary, licences = binary_in(wheel), notices(ROOT, target)
        write_wheel(out, Path(scratch, "unpacked"), wheel, licences)
        write_archive(out, target, binary, licences)
        write_platform_package(out, Path(scratch, "platform"), target, binary, licences)
        write_launcher_package(out, Path(scratch, "launcher"))
    for path in sorted(out.glob("mcp?conform*")):
        print(f"{path.stat().st_size / 1e6:6.1f} MB  {path}")


if __name__ == "__main__":
    main()
