#!/usr/bin/env bash
# Writes every page under reports/ anew, from the real implementations in fixtures/.
# The JSON reports behind the pages go to target/reports/.
set -euo pipefail
cd "$(dirname "$0")/.."
if [ -z "${MCP_CONFORM:-}" ]; then
  cargo build --release --locked
  export MCP_CONFORM=$PWD/target/release/mcp-conform
fi
# reports/official/regenerate.sh needs servers that are not kept here.
for script in reports/{bench,client,field,fuzz,hosts,run}/regenerate.sh; do
  "$script"
done
reports/index.sh
