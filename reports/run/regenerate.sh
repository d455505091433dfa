#!/usr/bin/env bash
# `run` on each real server and transport, and a page for each server.
set -euo pipefail
cd "$(dirname "$0")/../.."
fixtures/real/install.sh

rm -rf target/reports/run
tail -n +2 fixtures/real/servers.tsv | while IFS=$'\t' read -r name _ transports group; do
  flags=()
  # The old releases predate tool annotations, or need their slow tool to show their fault.
  if [ "$group" = old ]; then flags=(--allow-tool count); fi
  for transport in ${transports//,/ }; do
    reports/save.sh "run/$name-$transport" fixtures/real/test.sh "$name" "$transport" run --json "${flags[@]}"
  done
done
rm -f reports/run/*.md
reports/pages.py target/reports/run reports/run
