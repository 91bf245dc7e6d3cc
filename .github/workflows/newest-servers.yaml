# Each week, the contract suite on the newest RustFS and Garage, so that a changed reply is seen here before it is by users.
name: Newest servers

on:
  schedule:
    - cron: '17 4 * * 1'
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  contract:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-node@v4
        with: { node-version: 22 }

      - name: Take each program from its makers' image
        run: |
          mkdir "$RUNNER_TEMP/bin"
          take() { docker cp "$(docker create "$1"):$2" "$RUNNER_TEMP/bin/"; }
          take rustfs/rustfs:latest /usr/bin/rustfs
          # Garage has no tag for its newest release.
          garage=$(git ls-remote --tags --refs --sort=v:refname https://git.deuxfleurs.fr/Deuxfleurs/garage.git |
            grep -oE 'v[0-9]+\.[0-9]+\.[0-9]+$' | tail -n 1)
          take "dxflrs/garage:$garage" /garage
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
          echo "RUSTFS_BIN=$RUNNER_TEMP/bin/rustfs" >>"$GITHUB_ENV"

      - name: Give loopback a name, since RustFS takes no such address for a tier
        run: echo '127.0.0.1 remote.test' | sudo tee -a /etc/hosts

      # The tests install their other programs with the runner's conda.
      - run: PATH="$PATH:$CONDA/condabin" npm test -- backends/contract
