# Velero wants a credentials file, and its bucket's name in its own spec. So the platform team names the bucket.
apiVersion: tenantry.dev/v1alpha1
kind: Bucket
metadata: { name: velero, namespace: storage }
spec:
  name: velero
  naming: Exact
  storeRef: { name: shared }
  sharedWith: [{ namespace: velero, access: ReadWrite }]
---
apiVersion: tenantry.dev/v1alpha1
kind: AccessKey
metadata:
  name: velero
  namespace: velero
  # Flux's postBuild would blank the template's variables.
  annotations: { kustomize.toolkit.fluxcd.io/substitute: disabled }
spec:
  storeRef: { name: shared, namespace: storage }
  grants: [{ bucketRef: { name: velero, namespace: storage }, access: ReadWrite }]
  secret:
    name: velero-s3
    template:
      cloud: |
        [default]
        aws_access_key_id=${AWS_ACCESS_KEY_ID}
        aws_secret_access_key=${AWS_SECRET_ACCESS_KEY}
---
apiVersion: velero.io/v1
kind: BackupStorageLocation
metadata: { name: default, namespace: velero }
spec:
  provider: aws
  objectStorage: { bucket: velero }
  credential: { name: velero-s3, key: cloud }
  config: { s3Url: 'https://s3.example.com', region: us-east-1, s3ForcePathStyle: 'true' }
