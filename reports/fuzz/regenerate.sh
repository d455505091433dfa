#!/usr/bin/env bash
# Fuzzes a real server that has findings, and writes its page and the cases that reproduce them.
# Usage: MCP_CONFORM=/path/to/mcp-conform reports/fuzz/regenerate.sh
set -euo pipefail
binary=$(realpath "$(command -v "${MCP_CONFORM:-mcp-conform}")")
cd "$(dirname "$0")/../.."

fixtures/real/install.sh python
name=python-1.23.1
out=reports/fuzz/$name
rm -rf "$out"
reports/save.sh "fuzz/$name-stdio" \
  "$binary" fuzz --no-settings --json --seed 13 --runs 60 --call-tools none --out "$out" -- fixtures/real/serve.sh "$name"
# Of what --out wrote, only cases/ is kept.
find "$out" -maxdepth 1 -type f -delete
reports/pages.py target/reports/fuzz reports/fuzz
