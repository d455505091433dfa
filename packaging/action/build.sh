#!/usr/bin/env bash
# Builds the action's own source into $INSTALL_FOLDER/bin.
set -euo pipefail
cd "$GITHUB_ACTION_PATH"

if ! command -v cargo >/dev/null; then
  echo "::error title=mcp-conform::There is no release to download, and no Rust to build with. Use a released tag, or install Rust first."
  exit 1
fi
# --force replaces a downloaded binary that did not run.
cargo install --locked --force --path . --root "$INSTALL_FOLDER"
