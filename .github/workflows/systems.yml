name: systems

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-14, windows-2025]
    runs-on: ${{ matrix.runner }}
    defaults:
      run: { shell: bash }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      # The other crates' tests start shell scripts.
      - run: cargo test --locked -p snaffle-calls -p snaffle-core -p snaffle-wire -p snaffle-proxy -p snaffle-system
      - run: cargo build --locked
      - run: pip install pytest && pytest tests/test_systems.py
