# Pushing a tag such as v0.1.0 makes a draft release, with an archive for each platform.
name: Release

on:
  push:
    tags: ["v*"]

jobs:
  pack:
    strategy:
      matrix:
        include:
          # Built against glibc 2.36, so that the binary starts on a C library older than the runner's.
          - { os: ubuntu-24.04, container: "rust:1-bookworm" }
          - { os: ubuntu-24.04-arm, container: "rust:1-bookworm" }
          - { os: macos-latest }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v4
      - run: cargo xtask dist
      - name: Ask a question with no checkout
        run: |
          tar -xzf target/dist/*.tar.gz -C "$RUNNER_TEMP"
          cd "$RUNNER_TEMP"
          test "$(./era-*/era --version)" = "era ${GITHUB_REF_NAME#v}"
          ./era-*/era --device cpu ask --question "When did it open?" --context "It opened in 1931."
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: target/dist/*.tar.gz

  publish:
    needs: pack
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum ./*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
