# Backups for CloudNativePG. Barman checks that the whole bucket is there, so the grant has no prefix.
apiVersion: tenantry.dev/v1alpha1
kind: Bucket
metadata: { name: shop-backups, namespace: storage }
spec:
  name: shop-backups
  naming: Exact
  storeRef: { name: shared }
  sharedWith: [{ namespace: databases, access: ReadWrite }]
---
apiVersion: tenantry.dev/v1alpha1
kind: AccessKey
metadata: { name: shop-backups, namespace: databases }
spec:
  storeRef: { name: shared, namespace: storage }
  grants: [{ bucketRef: { name: shop-backups, namespace: storage }, access: ReadWrite }]
---
# For the Barman Cloud plugin.
apiVersion: barmancloud.cnpg.io/v1
kind: ObjectStore
metadata: { name: shop-backups, namespace: databases }
spec:
  configuration:
    destinationPath: s3://shop-backups/
    endpointURL: https://s3.example.com
    s3Credentials:
      accessKeyId: { name: shop-backups, key: AWS_ACCESS_KEY_ID }
      secretAccessKey: { name: shop-backups, key: AWS_SECRET_ACCESS_KEY }
