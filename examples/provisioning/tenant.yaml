apiVersion: v1
kind: ConfigMap
metadata: { name: policies, namespace: storage }
data:
  app.json: |
    {
      "Version": "2012-10-17",
      "Statement": [
        { "Effect": "Allow", "Action": "s3:ListBucket", "Resource": "arn:aws:s3:::assets" },
        { "Effect": "Allow", "Action": ["s3:GetObject", "s3:PutObject"], "Resource": "arn:aws:s3:::assets/*" }
      ]
    }
---
# A user who may write "assets", which anyone may read, and a bucket whose objects are locked.
apiVersion: tenantry.dev/v1alpha1
kind: Tenant
metadata: { name: web, namespace: storage }
spec:
  external:
    backend: minio
    endpoint: https://s3.example.com
  credsSecret: { name: root }
  policies:
    - name: app-rw
      document: { configMapKeyRef: { name: policies, key: app.json } }
  users:
    - name: app
      credsSecret: { name: app-creds }
      policies: [app-rw]
  buckets:
    - name: assets
      anonymous: Download
      versioning: true
      quota: { size: 100Gi }
      tags: { team: web }
    - name: audit
      objectLock: true
      objectLockConfiguration: { mode: Governance, days: 30 }
