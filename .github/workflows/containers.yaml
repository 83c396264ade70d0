# The whole suite on the official Kafka and ScyllaDB images, which the sandbox pulls.
name: containers

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      cql-image:
        description: Another ScyllaDB image, such as scylladb/scylla:latest
        required: false

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      FEEDLOG_BACKEND: containers
      CQL_IMAGE: ${{ inputs.cql-image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The secured cluster and the FIX counterparty run on Java under either back end.
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - name: Prepare the machine
        run: |
          rustup update --no-self-update stable
          # Each ScyllaDB reserves asynchronous I/O slots, and two run at once.
          sudo sysctl -w fs.aio-max-nr=1048576
          if [[ $CQL_IMAGE ]]; then echo "FEEDLOG_CQL_IMAGE=$CQL_IMAGE" >>"$GITHUB_ENV"; fi
      - run: cargo test --workspace --locked --no-fail-fast
      - name: Keep the logs of failed tests
        if: failure()
        uses: actions/upload-artifact@v5
        with:
          name: logs
          path: /tmp/feedlog-test-*/**/*.log
          retention-days: 7
