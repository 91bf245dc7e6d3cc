# An indexer hears of each PDF that is uploaded, and a second server keeps a copy of everything.
apiVersion: tenantry.dev/v1alpha1
kind: Tenant
metadata: { name: prod, namespace: storage }
spec:
  external: { backend: minio, endpoint: 'https://s3.example.com' }
  credsSecret: { name: root }
  eventTargets:
    - name: indexer
      webhook: { endpoint: 'http://indexer.search:8080/s3' }
      credsSecret: { name: indexer }
      # MinIO loads a target only when it starts. Leave this out to restart it yourself.
      allowRestart: true
  buckets:
    - name: uploads
      versioning: true
      notifications:
        - { target: indexer, events: ['s3:ObjectCreated:*'], prefix: in/, suffix: .pdf }
      replication:
        - id: dr
          destination: { endpoint: 'https://dr.example.com', bucket: uploads, credsSecret: { name: dr } }
