#!/usr/bin/env bash
# Installs the released binary of this version, if there is one for this runner.
# Outputs: `folder`, which has bin/mcp-conform if `installed` is true, and the `cache-key` of a build of this source.
set -euo pipefail
cd "$GITHUB_ACTION_PATH"

output() { echo "$1=$2" >>"$GITHUB_OUTPUT"; }

fail() {
  echo "::error title=mcp-conform::$1"
  exit 1
}

leave_it_to_the_build() {
  echo "$1, so mcp-conform is built from its source, or taken from the cache."
  output installed false
  exit 0
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

# Prints the HTTP status.
fetch() {
  curl --silent --show-error --location --retry 3 --connect-timeout 20 --max-time 300 \
    --output "$1" --write-out '%{http_code}' "$release/$1"
}

version=$(sed -n 's/^version = "\(.*\)".*/\1/p' Cargo.toml)
source=$(find Cargo.* build.rs harness cases schemas fixtures/{reference,client} -type f -print0 |
  LC_ALL=C sort -z | xargs -0 cat | sha256)
folder=$RUNNER_TEMP/mcp-conform-${source:0:16}
output folder "$folder"
# A build needs the system libraries of the image that it was made on.
output cache-key "mcp-conform-$RUNNER_OS-$RUNNER_ARCH-${ImageOS:-}-$source"

if "$folder/bin/mcp-conform" --version 2>/dev/null; then
  output installed true
  exit 0
fi

case $RUNNER_OS-$RUNNER_ARCH in
  Linux-X64) ending=x86_64-unknown-linux-gnu.tar.xz ;;
  Linux-ARM64) ending=aarch64-unknown-linux-gnu.tar.xz ;;
  macOS-X64) ending=x86_64-apple-darwin.tar.xz ;;
  macOS-ARM64) ending=aarch64-apple-darwin.tar.xz ;;
  Windows-X64 | Windows-ARM64) ending=x86_64-pc-windows-msvc.tar.gz ;;
  *) leave_it_to_the_build "No binary is released for $RUNNER_OS on $RUNNER_ARCH" ;;
esac
[[ ${ACTION_REPOSITORY:-} ]] || leave_it_to_the_build "This action comes from a folder, and not from a repository"
release=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version
archive=mcp-conform-$version-$ending

# Names are relative from here on, since tar takes the drive of a Windows path for a host.
mkdir -p "$folder/bin"
cd "$folder"
trap 'rm -f "$archive" "$archive.sha256"' EXIT
status=$(fetch "$archive") || fail "Cannot download $release/$archive."
[[ $status != 404 ]] || leave_it_to_the_build "Version $version has no release with $archive"
[[ $status == 200 ]] || fail "Cannot download $release/$archive: status $status."
status=$(fetch "$archive.sha256") || fail "Cannot download the checksum of $archive."
[[ $status == 200 ]] || fail "Cannot download the checksum of $archive: status $status."
[[ $(sha256 <"$archive") == "$(cut -d ' ' -f 1 "$archive.sha256")" ]] ||
  fail "$archive does not match its checksum, and was not run."

tar -xf "$archive" -C bin --strip-components 1
bin/mcp-conform --version || leave_it_to_the_build "The released binary does not run on this system"
output installed true
