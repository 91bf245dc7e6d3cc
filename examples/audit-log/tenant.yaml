# The security team's collector hears of every request to the server: who sent it, what it was for, and how it ended.
apiVersion: tenantry.dev/v1alpha1
kind: Tenant
metadata: { name: finance, namespace: storage }
spec:
  external: { backend: minio, endpoint: 'https://s3.example.com' }
  credsSecret: { name: finance-root }
  eventTargets:
    - name: siem
      webhook: { endpoint: 'https://siem.example.com/storage' }
      credsSecret: { name: siem }
      auditLog: true
      # No bucket names this target, so MinIO needs no restart for it.
      notifications: false
      # Entries wait here while the collector is down.
      queueDir: /var/lib/minio/audit
  buckets:
    - name: invoices
