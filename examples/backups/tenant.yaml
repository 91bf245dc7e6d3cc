# Backups that survive a stolen key. docs/guides/backups.md says how to restore them.
apiVersion: tenantry.dev/v1alpha1
kind: Tenant
metadata: { name: backups }
spec:
  external: { backend: minio, endpoint: 'https://s3.example.com' }
  credsSecret: { name: root }
  buckets:
    - name: backups
      # It comes with versioning, and makes MinIO refuse a forced delete.
      objectLock: true
      lifecycle:
        rules:
          # What is deleted, by a prune or by a thief, can be had back for this long.
          - { id: deleted, noncurrentVersionExpiration: { noncurrentDays: 30 } }
  accessKeys:
    # For the machine that is backed up.
    - name: backup
      grants: [{ bucket: backups, access: ReadWrite, keepVersions: true }]
    # Keep this one somewhere else.
    - name: restore
      grants: [{ bucket: backups, access: Read }]
