#!/usr/bin/env bash
# Saves the JSON report that a command prints as target/reports/NAME.json, without this machine's paths.
# NAME.commit beside it says which commit was checked out, since many commits share a version number.
# Usage: save.sh NAME COMMAND...
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
file=$root/target/reports/$1
shift
installed=${MCP_CONFORM_FIXTURES:-$root/target/fixtures}
# Exit 1 is a verdict; anything worse means that there is nothing to keep.
report=$("$@" </dev/null) || [ $? = 1 ]
for path in "$root/fixtures/real/../../target/fixtures" "$installed" "$root" "$(python3 -c 'import sys; print(sys.base_prefix)')"; do
  report=${report//"$path"/…}
done
mkdir -p "$(dirname "$file")"
printf '%s\n' "$report" >"$file.json"
git -C "$root" rev-parse --short HEAD >"$file.commit"
echo "$file.json"
