# Builds the binaries for a tag such as v0.1.0, and attaches them to its release.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu}
          - {runner: macos-15-intel, target: x86_64-apple-darwin}
          - {runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal
      - run: cargo +stable build --locked --release --target "$TARGET"
      - name: Try the binary
        run: '"target/$TARGET/release/hotfire" run core'
      - name: Pack it
        run: |
          cp "target/$TARGET/release/hotfire" .
          tar -czf "hotfire-$TARGET.tar.gz" hotfire LICENSE README.md
          shasum -a 256 "hotfire-$TARGET.tar.gz" >"hotfire-$TARGET.tar.gz.sha256"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: hotfire-*.tar.gz*

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes hotfire-*
        env:
          GH_TOKEN: ${{ github.token }}
