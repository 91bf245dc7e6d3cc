# The bucket behind the tier, and a key for it, on any S3 service. Apply this and tenant.yaml in any order.
apiVersion: tenantry.dev/v1alpha1
kind: Tenant
metadata: { name: remote, namespace: storage }
spec:
  external:
    backend: s3
    endpoint: https://gateway.example.com
    iamEndpoint: https://iam.example.com
  credsSecret: { name: remote-root }
  buckets:
    - name: tenant-cold
      connectionSecret:
        name: cold # the tier's credsSecret
        rotation: { every: 90d }
