# A Tenant in the middle of a move from the tier COLD to the tier ARCHIVE, at another provider.
#
# 1. Apply this. It adds ARCHIVE, and the rule now points there.
# 2. tenantry tier verify COLD --cluster --read-all
# 3. tenantry tier drain COLD --cluster --dry-run, and then without --dry-run, until it exits 0.
# 4. Remove the entry COLD, and apply again. The server removes the tier once its remote is empty.
apiVersion: tenantry.dev/v1alpha1
kind: Tenant
metadata: { name: prod, namespace: storage }
spec:
  external:
    backend: minio
    endpoint: https://s3.example.com
  credsSecret: { name: root }
  tiers:
    - name: COLD
      type: s3
      s3: { endpoint: 'https://gateway.example.com', bucket: tenant-cold, prefix: hot-tenant/, region: us-east-1 }
      credsSecret: { name: cold }
      deletionPolicy: Delete # takes effect in step 4
    - name: ARCHIVE
      type: s3
      s3: { endpoint: 'https://archive.example.net', bucket: archive, prefix: prod/, region: us-east-1 }
      credsSecret: { name: archive }
  buckets:
    - name: logs
      encryption: { type: SSE-S3 }
      lifecycle:
        rules:
          - id: archive
            # A drained object keeps its date, so it moves on without waiting 30 days again.
            transitions: [{ days: 30, storageClass: ARCHIVE }]
