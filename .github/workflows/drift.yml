name: Drift

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  drift:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    container:
      image: node:24-bookworm
      options: --privileged --init
    steps:
      # This job runs releases that nobody has looked at, so it keeps no token.
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: apt-get update -qq && apt-get install -y -qq iproute2
      - run: npm run test:drift -- --older --matrix
