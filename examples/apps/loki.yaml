# One key for Loki's three buckets, replaced every 30 days.
apiVersion: tenantry.dev/v1alpha1
kind: Bucket
metadata: { name: chunks, namespace: loki }
spec: { name: chunks, storeRef: { name: shared, namespace: storage } }
---
apiVersion: tenantry.dev/v1alpha1
kind: Bucket
metadata: { name: ruler, namespace: loki }
spec: { name: ruler, storeRef: { name: shared, namespace: storage } }
---
apiVersion: tenantry.dev/v1alpha1
kind: Bucket
metadata: { name: admin, namespace: loki }
spec: { name: admin, storeRef: { name: shared, namespace: storage } }
---
apiVersion: tenantry.dev/v1alpha1
kind: AccessKey
metadata:
  name: loki
  namespace: loki
  # Flux's postBuild would blank the template's variables.
  annotations: { kustomize.toolkit.fluxcd.io/substitute: disabled }
spec:
  storeRef: { name: shared, namespace: storage }
  grants:
    - { bucketRef: { name: chunks }, access: ReadWrite }
    - { bucketRef: { name: ruler }, access: ReadWrite }
    - { bucketRef: { name: admin }, access: ReadWrite }
  rotation: { every: 30d, overlap: 24h }
  secret:
    name: loki-s3
    template:
      # For the chart, through a HelmRelease's valuesFrom. A new key then rolls Loki's pods.
      values.yaml: |
        loki:
          storage:
            type: s3
            bucketNames:
              chunks: ${BUCKET_NAME_CHUNKS}
              ruler: ${BUCKET_NAME_RULER}
              admin: ${BUCKET_NAME_ADMIN}
            s3:
              endpoint: ${AWS_ENDPOINT_URL}
              region: ${AWS_REGION}
              accessKeyId: "${AWS_ACCESS_KEY_ID}"
              secretAccessKey: "${AWS_SECRET_ACCESS_KEY}"
              s3ForcePathStyle: true
