# What turns Tenants into their children: builtin, metacontroller or crossplane.
host: builtin

# Goes into the owner mark of every bucket. Without it nothing is marked, and nothing can be reclaimed.
# Clusters without one still keep apart.
# Use one id for each cluster, and the same one again when you rebuild that cluster.
clusterId: ''

# The namespaces that the worker watches, and has rights in. Empty is all.
watchNamespaces: []

clusterDomain: cluster.local
logLevel: info

image:
  repository: tenantry
  # Empty is the chart's appVersion.
  tag: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

crds:
  # Uninstalling keeps them.
  install: true

network:
  # For Tenantry's own Services. A Tenant has spec.network.
  ipFamilyPolicy: ''
  ipFamilies: []

openshift:
  # hostUsers: false, and no fixed user or group ids, for Tenantry's pods and for those of Tenants.
  enabled: false

certManager:
  # Lets Metacontroller create Certificates. It fails on a kind that is not installed, so this is off by default.
  enabled: false

gatewayApi:
  # The same, for HTTPRoutes.
  enabled: false

objectBucketClaims:
  # Answers the claims whose StorageClass has the provisioner tenantry.dev/bucket. It needs clusterId.
  # The chart never installs their CRD, which may be Rook's: see tenantry crds --object-bucket-claims.
  enabled: false

worker:
  # Workers that share the stores, at most 16.
  shards: 1
  # For each shard. More than one are standbys.
  replicas: 1
  # Empty is ::, or 0.0.0.0 where there is no IPv6.
  bindAddress: ''
  resync: 60s
  # Any other flag of `tenantry worker`, as its variable: for example RESYNC_RATE.
  env: {}
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 512Mi }
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Short-lived keys for pods, from their ServiceAccount.
sts:
  enabled: false
  replicas: 2
  # How long a pod keeps a key, in one unit: such as 90m, and at most 12h.
  session: 1h
  # Where the keys behind them are kept, and nothing else should be. Empty makes <release>-sts-keys.
  keysNamespace: ''
  bindAddress: ''
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 256Mi }
  nodeSelector: {}
  tolerations: []
  affinity: {}
  tls:
    # A Secret with tls.crt, tls.key and ca.crt, for <release>-sts.<namespace>.svc.
    secretName: ''
  # The peers that may ask for keys, with networkPolicy.enabled. Empty is every pod of the cluster.
  from: []

# The Metacontroller hooks or the Crossplane function. They receive Secrets, and have no Kubernetes permissions.
hooks:
  replicas: 2
  bindAddress: ''
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }
  nodeSelector: {}
  tolerations: []
  affinity: {}
  tls:
    # For Metacontroller: a Secret with tls.crt, tls.key and ca.crt, for <release>-hooks.<namespace>.svc.
    secretName: ''

networkPolicy:
  # Lets only the host reach the hooks, and lets the hooks reach nothing. Lets only pods reach sts.
  enabled: true
  # More peers to let in, such as Prometheus.
  extraFrom: []

metacontroller:
  namespace: metacontroller
  hookVersion: v2

crossplane:
  namespace: crossplane-system
  # Where you pushed the Function package.
  package: registry.example.com/function-tenantry:v0.3.0

rbac:
  # Gives Buckets and AccessKeys, and a view of StoreOffers, to those who have the view, edit or admin role.
  aggregate: true

metrics:
  # Both need the Prometheus operator.
  serviceMonitor:
    enabled: false
  prometheusRule:
    enabled: false
    # Where your on-call can read docs/guides/runbooks.md. Each alert links to its own section there.
    runbookUrl: docs/guides/runbooks.md
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
  labels: {}
