# Installs the chart from your copy of this repository.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: { name: tenantry, namespace: flux-system }
spec:
  url: https://git.example.com/platform/tenantry
  ref: { branch: main }
  interval: 10m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: { name: tenantry, namespace: flux-system }
spec:
  releaseName: tenantry
  targetNamespace: tenantry-system
  install: { createNamespace: true }
  interval: 10m
  chart:
    spec:
      chart: deploy/helm/tenantry
      reconcileStrategy: Revision
      sourceRef: { kind: GitRepository, name: tenantry }
  values:
    clusterId: prod
    image: { repository: registry.example.com/tenantry }
