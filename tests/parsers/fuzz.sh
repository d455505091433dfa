#!/usr/bin/env bash
# Runs libFuzzer on our own parsers. An input that one mishandles is left in inputs/, where `cargo test` replays it.
# Usage: [SECONDS_EACH=60] fuzz.sh [PARSER]...    (default: each folder of inputs/). Needs cargo-fuzz.
set -euo pipefail
cd "$(dirname "$0")"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/../../target/parsers}
cp ../../Cargo.lock .

status=0
for parser in ${*:-$(ls inputs)}; do
  corpus=$CARGO_TARGET_DIR/corpus/$parser
  mkdir -p "$corpus"
  # The parsers are safe Rust, and without a sanitizer a stable compiler will do. The build is optimised, with overflow checks.
  PARSER=$parser cargo fuzz run --fuzz-dir . --sanitizer none --codegen-units 16 parser "$corpus" "inputs/$parser" -- \
    -max_total_time="${SECONDS_EACH:-60}" -timeout=10 -artifact_prefix="inputs/$parser/" -verbosity=0 \
    -print_final_stats=1 || status=1
done
exit $status
