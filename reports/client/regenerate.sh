#!/usr/bin/env bash
# Tests each real SDK's client over HTTP and stdio, and writes a page for each.
# Usage: MCP_CONFORM=path/to/mcp-conform regenerate.sh [typescript|python|rust]...
set -euo pipefail

binary=$(realpath "${MCP_CONFORM:?must name the mcp-conform binary}")
cd "$(dirname "$0")/../.."
[ $# -gt 0 ] || set -- typescript python rust
for sdk in "$@"; do
  case $sdk in
    python) fixtures/real/install.sh python ;;
    *) fixtures/real/install.sh "$sdk-driver" ;;
  esac
  for transport in http stdio; do
    reports/save.sh "client/$sdk-$transport" \
      "$binary" client --json --transport $transport --timeout 30s -- fixtures/real/drive.sh "$sdk"
  done
done
reports/pages.py target/reports/client reports/client
