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
