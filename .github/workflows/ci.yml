name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # The formatter's output and the ABI baseline are those of Debian 12. The tests need io_uring
    # and userfaultfd, which Docker's default profile denies.
    container:
      image: debian:12
      options: --init --security-opt seccomp=unconfined --cap-add SYS_PTRACE --cap-add IPC_LOCK --shm-size 1g
    steps:
      - run: apt-get update -qq && apt-get install -qq --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE" && .ci/run
