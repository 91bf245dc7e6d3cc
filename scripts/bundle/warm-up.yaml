# The build validates this, to save the bytecode of what most files need.
apiVersion: tenantry.dev/v1alpha1
kind: Tenant
metadata: { name: prod, namespace: storage }
spec:
  external: { backend: minio, endpoint: 'https://minio.example.com' }
  credsSecret: { name: root }
  buckets:
    - name: logs
      lifecycle: { rules: [{ id: expire, expiration: { days: 30 } }] }
    - name: assets
      anonymous: Download
