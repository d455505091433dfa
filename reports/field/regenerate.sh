#!/usr/bin/env bash
# `run` on the published servers of fixtures/field/, on each of their transports, and a page for each.
set -euo pipefail
cd "$(dirname "$0")/../.."
fixtures/field/install.sh

rm -rf target/reports/field
tail -n +2 fixtures/field/servers.tsv | cut -f 1,7 | while read -r name transports; do
  flags=()
  # This example wants the demonstration token that it prints.
  if [ "$name" = fastmcp-example ]; then flags=(-H 'Authorization: Bearer user-token'); fi
  for transport in ${transports//,/ }; do
    SERVE=fixtures/field/serve.sh reports/save.sh "field/$name-$transport" \
      fixtures/real/test.sh "$name" "$transport" run --json "${flags[@]}"
  done
done
rm -f reports/field/*.md
reports/pages.py target/reports/field reports/field
