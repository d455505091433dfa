# docs/releasing.md says what to set up once. Started by hand, this builds and tries everything, and publishes nothing.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the version in Cargo.toml
        if: github.event_name == 'push'
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

  test:
    needs: version
    uses: ./.github/workflows/test.yml

  build:
    needs: version
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --no-self-update && rustup default 1.95
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: packaging/build.sh dist
      - name: Install each package, and run `run --demo`
        run: python packaging/check.py dist
      - name: Keep one copy of the launcher, which every runner has built
        if: matrix.runner != 'ubuntu-24.04'
        run: rm dist/mcp-conform-[0-9]*.tgz
      - uses: actions/upload-artifact@v5
        with:
          name: packages-${{ matrix.runner }}
          path: dist
          if-no-files-found: error

  github:
    if: github.event_name == 'push'
    needs: [test, build]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/download-artifact@v6
        with: { pattern: packages-*, merge-multiple: true, path: dist }
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: dist/*
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}

  pypi:
    needs: github
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v6
        with: { pattern: packages-*, merge-multiple: true, path: all }
      - run: mkdir dist && mv all/*.whl dist
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          skip-existing: true

  npm:
    needs: github
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v6
        with: { pattern: packages-*, merge-multiple: true, path: dist }
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Publish the binaries, and then the launcher that needs them
        env:
          FIRST_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          if [ -n "$FIRST_TOKEN" ]; then
            registry=$(npm config get registry)
            npm config set "${registry#https:}:_authToken" "$FIRST_TOKEN"
          fi
          version=${GITHUB_REF_NAME#v}
          for file in dist/mcp-conform-*-*-"$version".tgz "dist/mcp-conform-$version.tgz"; do
            # A second try of this job goes on where the first one stopped.
            name=$(tar -xOf "$file" package/package.json | jq --raw-output .name)
            if [ -z "$(npm view "$name@$version" version 2>/dev/null)" ]; then
              npm publish "./$file" --provenance --access public
            fi
          done

  crate:
    needs: github
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: read
      id-token: write
      attestations: write
    env:
      HAS_FIRST_TOKEN: ${{ secrets.CARGO_TOKEN != '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --no-self-update && rustup default 1.95
      - run: cargo package --locked
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: target/package/*.crate
      - uses: rust-lang/crates-io-auth-action@v1
        id: auth
        if: env.HAS_FIRST_TOKEN != 'true'
      - run: cargo publish --locked --no-verify
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_TOKEN || steps.auth.outputs.token }}

  image:
    needs: github
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: read
      packages: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v6
        with: { pattern: packages-ubuntu-*, merge-multiple: true, path: dist }
      - name: Unpack the archives, and try the image
        run: |
          mkdir -p context/amd64 context/arm64
          tar -xf dist/*-x86_64-*.tar.xz -C context/amd64 --strip-components 1
          tar -xf dist/*-aarch64-*.tar.xz -C context/arm64 --strip-components 1
          docker build --tag trial --file packaging/Dockerfile context
          docker run --rm trial run --demo
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/metadata-action@v5
        id: metadata
        with:
          images: ${{ env.IMAGE }}
          tags: type=semver,pattern={{version}}
      - uses: docker/build-push-action@v6
        id: push
        with:
          context: context
          file: packaging/Dockerfile
          platforms: linux/amd64,linux/arm64
          tags: ${{ steps.metadata.outputs.tags }}
          labels: ${{ steps.metadata.outputs.labels }}
          push: true
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.push.outputs.digest }}
          push-to-registry: true
