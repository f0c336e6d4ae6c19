# A nightly exploration of your client on four machines, with one report at the end.
# Copy it to .github/workflows/, and set the two variables.
name: explore
on:
  schedule: [{cron: "0 2 * * *"}]
  workflow_dispatch:

env:
  HOTFIRE_GIT: ${{ vars.HOTFIRE_GIT }} # the URL of hotfire's repository
  CLIENT: go:./

jobs:
  explore:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix: {shard: [1, 2, 3, 4]}
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --git "$HOTFIRE_GIT" hotfire
      # All shards need one seed. The merged report decides whether the workflow passes.
      - run: >-
          hotfire explore --client "$CLIENT" --seed ${{ github.run_id }} --for 20m --keep-going
          --shard ${{ matrix.shard }}/4 --out shard
        continue-on-error: true
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard

  merge:
    needs: explore
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - run: cargo install --locked --git "$HOTFIRE_GIT" hotfire
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - run: hotfire merge shards --out whole
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: exploration
          path: whole
