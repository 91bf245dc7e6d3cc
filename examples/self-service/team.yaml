# All that an app team writes. Their pods take the Secret with envFrom.
apiVersion: tenantry.dev/v1alpha1
kind: Bucket
metadata: { name: backups, namespace: team1 }
spec:
  name: backups
  storeRef: { name: shared, namespace: storage }
  connectionSecret: { name: backups-s3 }
