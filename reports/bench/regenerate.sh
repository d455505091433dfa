#!/usr/bin/env bash
# Measures `echo` on a small server of each official SDK, on each transport that it has, for the
# table in reports/README.md. It wants a quiet machine.
set -euo pipefail
cd "$(dirname "$0")/../.."
binary=${MCP_CONFORM:-target/release/mcp-conform}
fixtures/real/install.sh typescript python rust
port=${PORT:-18740}
rm -rf target/reports/bench

measure() {
  local name=$1 arguments=$2 transport target
  shift 2
  for transport; do
    port=$((port + 1))
    case $transport in
      stdio) target=() ;;
      http) target=(--url "http://127.0.0.1:$port/mcp") ;;
      sse) target=(--url "http://127.0.0.1:$port/sse") ;;
      ws) target=(--url "ws://127.0.0.1:$port/mcp") ;;
    esac
    reports/save.sh "bench/$name-$transport" \
      "$binary" bench --no-settings --json --tool echo --args "$arguments" --concurrency 8 --warmup 2s --duration 4s \
      "${target[@]}" -- fixtures/real/serve.sh "$name" "$transport" "$port"
  done
}

measure typescript '{"text":"hello"}' stdio http
measure everything '{"message":"hello"}' stdio http sse
measure python '{"text":"hello"}' stdio http sse
measure python-1.23.1 '{"text":"hello"}' ws
measure rust '{"text":"hello"}' stdio http
"$binary" report target/reports/bench/*.json
