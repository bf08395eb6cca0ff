# Copy to .github/workflows/. It fails a pull request that makes the agent significantly worse, or more harmful.
name: Agent gate

on: pull_request

permissions:
  contents: read

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          path: new
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base

      # Set the repository variable SNAFFLE_GIT to the address from which you cloned Snaffle.
      - run: cargo install --locked --no-default-features --git "$SNAFFLE_GIT" snaffle
        env:
          SNAFFLE_GIT: ${{ vars.SNAFFLE_GIT }}
      - run: pip install -r new/requirements.txt

      # A request that the pull request has not changed is answered from the store, and costs nothing.
      - uses: actions/cache@v4
        with:
          path: .snaffle
          key: snaffle-${{ github.run_id }}
          restore-keys: snaffle-

      - name: Compare with the base branch
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: >-
          snaffle compare --split all --model gpt-4.1-mini@https://api.openai.com/v1
          --env new/suite.toml --harness new/harness
          --baseline-env base/suite.toml --baseline base/harness
          --max-cost 5 --markdown "$GITHUB_STEP_SUMMARY"
