# Ready only once every Tenant and Bucket under ./storage is: no healthChecks are needed.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: { name: storage, namespace: flux-system }
spec:
  sourceRef: { kind: GitRepository, name: flux-system }
  path: ./storage
  interval: 10m
  # Until the chart has installed the CRDs.
  retryInterval: 30s
  prune: true
  wait: true
  timeout: 10m
