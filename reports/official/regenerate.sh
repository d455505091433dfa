#!/usr/bin/env bash
# Writes the page that sets our verdicts beside those of the official suite. Needs Linux and Node 22.
# Usage: MCP_CONFORM=path/to/mcp-conform regenerate.sh [NAME=COMMAND]...    (more servers; see compare.py)
set -euo pipefail

binary=$(realpath "${MCP_CONFORM:?must name the mcp-conform binary}")
cd "$(dirname "$0")/../.."
fixtures/real/install.sh typescript-driver python rust-driver
suite=${MCP_CONFORM_FIXTURES:-$PWD/target/fixtures}/official
npm install --prefix "$suite" --ignore-scripts --no-audit --no-fund --loglevel=error \
  @modelcontextprotocol/conformance@0.2.0-alpha.12

# The suite's mocks listen on every interface.
page=$(unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh \
  reports/official/compare.py "$suite/node_modules/.bin/conformance" "$binary" "$@")
echo "$page" >reports/official/README.md
! grep -q '(unexplained)' reports/official/README.md
