# Copy this to .github/workflows/e2e.yml. docs/ci.md explains it.
# It needs the CLI in your go.mod: go get -tool github.com/loaner/loaner/harness/cmd/loaner
name: e2e

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

env:
  APP_URL: ${{ vars.STAGING_URL }}
  QA_PASSWORD: ${{ secrets.QA_PASSWORD }}
  LOANER_STORE: ${{ secrets.LOANER_STORE }}
  LOANER_JOURNAL_KEY: ${{ secrets.LOANER_JOURNAL_KEY }}
  LOANER_BROWSER: google-chrome

jobs:
  test:
    runs-on: ubuntu-latest # has Chrome and Node
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go tool loaner help # builds it now, as a cancelled job has little time
      - name: Test this shard's packages
        shell: bash
        timeout-minutes: 20 # shorter than the job's, which leaves time to recover
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        # -timeout counts for each package. Loaner rolls back ahead of it.
        run: go list ./e2e/... | awk -v i="$SHARD" -v n="$SHARDS" 'NR % n == i' | xargs -r go test -timeout 10m
      - name: Finish interrupted rollbacks
        if: failure() || cancelled()
        run: go tool loaner recover
      - name: Write the report
        if: failure()
        run: go tool loaner report --output report.html
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: loaner-report-${{ matrix.shard }}
          path: report.html
