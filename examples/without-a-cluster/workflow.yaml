# For .github/workflows/ of a repository whose manifests are in storage/.
# The runner must reach the storage server, and have Node 20.20 or later.
# The secret STORAGE_SECRETS holds the manifests of the Secrets that the Tenant names.
name: Storage

on:
  pull_request:
    paths: [storage/**]
  push:
    branches: [main]
    paths: [storage/**]
  schedule:
    - cron: '17 3 * * *'

permissions:
  contents: read

env:
  # A URL of the packed package, or a Git URL with a tag.
  PACKAGE: ${{ vars.TENANTRY_PACKAGE }}

jobs:
  plan:
    if: github.event_name == 'pull_request'
    # The plan sends the root key to whatever endpoint the files name, so someone approves each run in this environment.
    environment: storage-plan
    runs-on: self-hosted
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: npm install --prefix "$RUNNER_TEMP/tenantry" "$PACKAGE"
      - name: Plan
        env:
          SECRETS: ${{ secrets.STORAGE_SECRETS }}
          GH_TOKEN: ${{ github.token }}
          URL: ${{ github.event.pull_request.html_url }}
        run: |
          code=0
          printenv SECRETS | "$RUNNER_TEMP/tenantry/node_modules/.bin/tenantry" plan storage - --prune -o markdown \
            > plan.md || code=$?
          [ -s plan.md ] || echo 'The plan failed: see the log of this run.' > plan.md
          cat plan.md >> "$GITHUB_STEP_SUMMARY"
          # GitHub takes 65,536 characters, and the risks come first.
          head -c 60000 plan.md | gh pr comment "$URL" --edit-last --create-if-none --body-file -
          # 0 is no changes, and 2 is changes.
          [ "$code" = 0 ] || [ "$code" = 2 ]

  apply:
    if: github.event_name == 'push'
    # Limit this environment to the branch main.
    environment: storage
    runs-on: self-hosted
    timeout-minutes: 20
    concurrency:
      group: storage
      cancel-in-progress: false
    steps:
      # The newest commit, so that running an old job again does not undo the later ones.
      - uses: actions/checkout@v4
        with: { ref: main, persist-credentials: false }
      - run: npm install --prefix "$RUNNER_TEMP/tenantry" "$PACKAGE"
      - name: Apply
        env:
          SECRETS: ${{ secrets.STORAGE_SECRETS }}
        # This run has every file, so a resource that none has is removed.
        run: printenv SECRETS | "$RUNNER_TEMP/tenantry/node_modules/.bin/tenantry" apply storage - --prune

  drift:
    if: github.event_name == 'schedule'
    environment: storage
    runs-on: self-hosted
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: npm install --prefix "$RUNNER_TEMP/tenantry" "$PACKAGE"
      - name: Fail if the server differs from the files
        env:
          SECRETS: ${{ secrets.STORAGE_SECRETS }}
        run: |
          printenv SECRETS | "$RUNNER_TEMP/tenantry/node_modules/.bin/tenantry" plan storage - --prune -o markdown \
            >> "$GITHUB_STEP_SUMMARY"
