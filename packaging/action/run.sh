#!/usr/bin/env bash
# Runs $INSTALL_FOLDER/bin/mcp-conform with the action's inputs, and gives its exit code as the output `exit-code`.
set -euo pipefail

finish() {
  echo "exit-code=$1" >>"$GITHUB_OUTPUT"
  exit "$1"
}

refuse() {
  echo "::error title=mcp-conform::$1"
  finish 2
}

# Usage: add_words INPUT TEXT. xargs honours quotes without evaluating anything.
add_words() {
  local text=$2 backslash=\\ stand_in=$'\001' split word
  [[ $text == *[![:space:]]* ]] || return 0
  # A line may end in a backslash, as in a shell.
  text=${text//" $backslash"$'\n'/ }
  # On Windows a backslash is part of a path, and xargs would take it for an escape.
  if [[ $RUNNER_OS == Windows ]]; then text=${text//"$backslash"/$stand_in}; fi
  # Each word is marked at its end, or an empty one could be lost.
  split=$(xargs printf '%s.\n' <<<"$text" | tr '\001' '\134') || refuse "The input $1 has a quote that is not closed."
  while IFS= read -r word; do words+=("${word%.}"); done <<<"$split"
}

case $INPUT_MODE in
  run | fuzz | bench) words=("$INPUT_MODE" "--out=$INPUT_OUT") ;;
  *) refuse "The input mode must be run, fuzz or bench." ;;
esac
if [[ $INPUT_URL ]]; then words+=("--url=$INPUT_URL"); fi
if [[ $INPUT_BASELINE ]]; then words+=("--baseline=$INPUT_BASELINE"); fi
if [[ $INPUT_FAIL_ON ]]; then words+=("--fail-on=$INPUT_FAIL_ON"); fi
add_words args "$INPUT_ARGS"
if [[ $INPUT_COMMAND ]]; then words+=(--); fi
add_words command "$INPUT_COMMAND"

code=0
# Git Bash would rewrite each argument that looks like a Unix path.
MSYS2_ARG_CONV_EXCL='*' "$INSTALL_FOLDER/bin/mcp-conform" "${words[@]}" || code=$?
finish "$code"
