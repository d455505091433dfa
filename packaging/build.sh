#!/usr/bin/env bash
# Writes this machine's archive with its checksum, wheel and npm packages into DIR.
# Usage: build.sh DIR [--dev]    (--dev packs an unoptimised build, which runs only on this machine)
# Needs Rust, Python 3.11 and npm. The other tools are installed under target/.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tools=${CARGO_TARGET_DIR:-$here/../target}/packaging

if [ "${OS:-}" = Windows_NT ]; then
  python=python programs=$tools/Scripts
else
  python=python3 programs=$tools/bin
fi
[ -d "$programs" ] || "$python" -m venv "$tools"
"$programs/python" -m pip install --quiet --disable-pip-version-check --requirement "$here/requirements.txt"
exec "$programs/python" "$here/build.py" "$@"
