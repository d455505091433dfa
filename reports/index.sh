#!/usr/bin/env bash
# Writes reports/README.md from the JSON reports that the other scripts left in target/reports/.
set -euo pipefail
shopt -s inherit_errexit
binary=$(realpath "$(command -v "${MCP_CONFORM:?must name the mcp-conform binary}")")
cd "$(dirname "$0")/../target/reports"

# A matrix tells servers of one name apart by their files, which a reader does not have.
matrix() {
  "$binary" report --format markdown "$@" | sed -E '/^#{1,2} /d; s#\([a-z]+/([^ )]+)\.json\)#(\1)#g'
}

# A table row for each commit: the pages that it made.
pages() {
  local commit page links
  for commit in $(sort -u "$1"/*.commit); do
    links=''
    for page in $(grep -lx "$commit" "$1"/*.commit | sed -E 's/-[a-z]+\.commit$//' | sort -u); do
      links+=", [${page#*/}]($page.md)"
    done
    echo "| $2 | ${links#, } | \`$commit\` |"
  done
}

index=$(
  cat <<'END'
# Reports on real implementations

Each implementation has a page that lists its findings, and the matrices below set them side by side. Their versions are
pinned in [fixtures/real](../fixtures/real/servers.tsv) and [fixtures/field](../fixtures/field/servers.tsv).

`reports/regenerate.sh` writes everything here, and the script in each folder writes that folder. The full reports go to
`target/reports/` as JSON, where `mcp-conform report FILE` shows one with its evidence.

Rules and their levels change between commits of mcp-conform, so results from different commits can differ for that reason alone.

| What was run | Pages | Commit of mcp-conform |
|---|---|---|
END
  pages run '`run` on the SDKs, their reference servers and old releases'
  pages field '`run` on published servers'
  pages client "\`client\` on the SDKs' clients"
  pages fuzz '`fuzz`'
  echo "| \`bench\` | [The SDKs under load](#the-sdks-under-load) | $(sort -u bench/*.commit | sed 's/.*/`&`/' | paste -sd ' ') |"
  printf '\nThe rules of hosts are also [held against the libraries of vendors](hosts/README.md), and our verdicts\n'
  printf 'are set [beside those of the official suite](official/README.md).\n'
  printf '\n## The current SDKs\n'
  matrix run/{typescript,python,rust,everything}-[a-z]*.json run/{filesystem,memory}-*.json
  printf '\n## Old releases\n'
  matrix run/*-[0-9]*.json
  printf '\n## Published servers\n'
  matrix field/*.json
  printf '\n## The SDKs under load\n\n`echo`, with 8 calls in flight for 4 s, on a Linux VM with 2 cores.\n'
  matrix bench/*.json
)
printf '%s\n' "$index" >../../reports/README.md
