# Objects in the bucket "logs" are encrypted, and then moved to a remote store.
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
  buckets:
    - name: logs
      encryption: { type: SSE-S3 }
      lifecycle:
        rules:
          - id: archive
            # At once, so that it can be watched. Real rules usually wait 30 days or more.
            transitions: [{ days: 0, storageClass: COLD }]
