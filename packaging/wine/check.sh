#!/usr/bin/env bash
# Builds for Windows, and compares its verdicts under Wine with those on Linux.
# Usage: check.sh                      the comparison
#        check.sh test [CARGO FLAGS]   `cargo test` under Wine
# Needs rustup, Python 3 and Debian's gcc-mingw-w64-x86-64-posix, wine and wine64.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cd "$here/../.."
builds=${CARGO_TARGET_DIR:-$PWD/target}
windows=x86_64-pc-windows-gnu

for program in x86_64-w64-mingw32-gcc /usr/lib/wine/wine64; do
  command -v "$program" >/dev/null ||
    { echo "Run: apt-get install gcc-mingw-w64-x86-64-posix wine wine64" >&2; exit 2; }
done
rustup --quiet target add "$windows"

export PATH=/usr/lib/wine:$PATH WINEPREFIX=$builds/wine WINEDEBUG=-all
# Or Wine would offer to download a browser and .NET, and would write menu entries.
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
mkdir -p "$WINEPREFIX"
wineserver --persistent
trap 'wineserver --kill' EXIT
wine64 wineboot --init >"$builds/wineboot.log" 2>&1
random=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
[ -e "$random" ] || x86_64-w64-mingw32-gcc -shared -o "$random" "$here/random.c" -ladvapi32

if [ "${1:-}" = test ]; then
  export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine64 TIMED_SERVER=$builds/timed-server.exe INSTA_WORKSPACE_ROOT=$PWD
  rustc --edition 2024 --target "$windows" -o "$TIMED_SERVER" fixtures/load/timed_server.rs
  # What Wine 8 cannot do: name the owner of a socket, and keep `%` and `^` through a batch file.
  cargo test --locked --no-fail-fast --target "$windows" "${@:2}" -- \
    --skip a_listener_is_found_under_its_own_process --skip percent_signs_and_carets
else
  cargo build --locked --profile test
  cargo build --locked --profile test --target "$windows"
  python3 "$here/compare.py" "$builds/debug/mcp-conform" "$builds/$windows/debug/mcp-conform.exe"
fi
