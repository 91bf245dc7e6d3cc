# A tag such as v0.3.0 publishes the image, the Crossplane function package and the chart to the owner's ghcr.io.
name: Release

on:
  push:
    tags: ['v[0-9]+.[0-9]+.[0-9]+*']

permissions:
  contents: read

concurrency: release-${{ github.ref }}

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      # The tests install their programs with the runner's conda.
      - run: PATH="$PATH:$CONDA/condabin" .ci/run

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    env:
      CROSSPLANE_CLI_VERSION: v2.5.0
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - uses: azure/setup-helm@v4
      - uses: docker/setup-buildx-action@v3

      - name: Name the registry and the version
        run: |
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"

      # Everything is built before anything is pushed.
      - name: Package the chart
        run: |
          npm ci --ignore-scripts
          npx tsx scripts/package-chart.ts "$VERSION" "$REGISTRY" "$RUNNER_TEMP"

      - name: Build the image and the function package
        run: |
          curl --fail --silent --show-error --location --output "$RUNNER_TEMP/crossplane" \
            "https://cli.crossplane.io/stable/$CROSSPLANE_CLI_VERSION/bin/linux_amd64/crossplane"
          chmod +x "$RUNNER_TEMP/crossplane"
          for arch in amd64 arm64; do
            docker buildx build --file deploy/Dockerfile --platform "linux/$arch" \
              --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
              --output "type=docker,dest=$RUNNER_TEMP/$arch.tar" .
            "$RUNNER_TEMP/crossplane" xpkg build --package-root deploy/crossplane/package \
              --embed-runtime-image-tarball "$RUNNER_TEMP/$arch.tar" --package-file "$RUNNER_TEMP/$arch.xpkg"
          done

      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"

      - name: Push the image
        run: |
          docker buildx build --file deploy/Dockerfile --platform linux/amd64,linux/arm64 \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=$VERSION" \
            --tag "$REGISTRY/tenantry:$VERSION" --push .

      - name: Push the function package
        run: |
          "$RUNNER_TEMP/crossplane" xpkg push --package-files "$RUNNER_TEMP/amd64.xpkg,$RUNNER_TEMP/arm64.xpkg" \
            "$REGISTRY/function-tenantry:v$VERSION"

      # Last, because it names the other two.
      - name: Push the chart
        run: helm push "$RUNNER_TEMP/tenantry-$VERSION.tgz" "oci://$REGISTRY/charts"
