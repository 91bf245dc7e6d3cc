# For .github/workflows/ of a repository whose manifests are in storage/.
# The runner must reach the cluster and the storage server, and have Node 20.20 or later.
# PLANNER_KUBECONFIG is of an account that is bound to the chart's ClusterRole tenantry-planner.
name: Storage plan

on:
  pull_request:
    paths: [storage/**]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: storage-plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  plan:
    # The plan sends root keys to whatever endpoint the files name, so someone approves each run in this environment.
    environment: storage-plan
    runs-on: self-hosted
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with: { path: new, persist-credentials: false }
      - uses: actions/checkout@v4
        with: { path: old, ref: '${{ github.event.pull_request.base.sha }}', persist-credentials: false }

      - name: Install Tenantry
        env:
          # A URL of the packed package, or a Git URL with a tag.
          PACKAGE: ${{ vars.TENANTRY_PACKAGE }}
        run: npm install --prefix "$RUNNER_TEMP/tenantry" "$PACKAGE"

      - name: Plan
        id: plan
        env:
          PLANNER_KUBECONFIG: ${{ secrets.PLANNER_KUBECONFIG }}
        run: |
          mkdir -p old/storage new/storage
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printf '%s' "$PLANNER_KUBECONFIG" > "$KUBECONFIG")
          code=0
          "$RUNNER_TEMP/tenantry/node_modules/.bin/tenantry" plan new/storage --from old/storage --cluster \
            -o markdown > plan.md || code=$?
          [ -s plan.md ] || echo 'The plan failed: see the log of this run.' > plan.md
          cat plan.md >> "$GITHUB_STEP_SUMMARY"
          echo "code=$code" >> "$GITHUB_OUTPUT"

      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          URL: ${{ github.event.pull_request.html_url }}
        # GitHub takes 65,536 characters. The risks come first, and the summary of the run has it all.
        run: head -c 60000 plan.md | gh pr comment "$URL" --edit-last --create-if-none --body-file -

      - name: Fail on an error
        # 0 is no changes, and 2 is changes.
        if: steps.plan.outputs.code != '0' && steps.plan.outputs.code != '2'
        run: exit 1
