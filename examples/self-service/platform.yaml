# The platform team shares a server with one namespace.
apiVersion: tenantry.dev/v1alpha1
kind: Tenant
metadata: { name: shared, namespace: storage }
spec:
  external:
    backend: minio
    endpoint: https://s3.example.com
  credsSecret: { name: root }
  sharing:
    namespaces: [team1]
    limits: { buckets: 10, accessKeys: 20, totalQuota: 1Ti, maxRetentionDays: 30 }
    defaults: { quota: { size: 100Gi } }
