name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, name: linux-x86_64 }
          - { runner: ubuntu-22.04-arm, name: linux-aarch64 }
          - { runner: macos-14, name: macos-aarch64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo build --release --locked --features temporal
      - run: target/release/snaffle run --env shop --model reference
      - run: mkdir dist && tar czf dist/snaffle-${{ matrix.name }}.tar.gz LICENSE -C target/release snaffle
      - run: pipx run maturin build --release --locked --features temporal --manifest-path python/Cargo.toml --out dist
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.name }}", path: dist }

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { path: dist, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
