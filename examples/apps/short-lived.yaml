# An app with no stored key. The chart needs sts.enabled=true.
apiVersion: tenantry.dev/v1alpha1
kind: Bucket
metadata: { name: reports, namespace: reports }
spec:
  name: reports
  storeRef: { name: prod, namespace: storage }
---
apiVersion: tenantry.dev/v1alpha1
kind: AccessKey
metadata: { name: reports-s3, namespace: reports }
spec:
  storeRef: { name: prod, namespace: storage }
  grants: [{ bucketRef: { name: reports }, access: ReadWrite }]
  serviceAccounts: [reports]
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: reports, namespace: reports }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: reports, namespace: reports }
spec:
  selector:
    matchLabels: { app: reports }
  template:
    metadata:
      labels: { app: reports }
    spec:
      serviceAccountName: reports
      containers:
        - name: app
          image: amazon/aws-cli
          command: [sh, -c, 'while date | aws s3 cp - "s3://$BUCKET_NAME/now"; do sleep 60; done']
          envFrom: [{ secretRef: { name: reports-s3 } }]
          volumeMounts: [{ name: token, mountPath: /var/run/secrets/tenantry.dev, readOnly: true }]
      volumes:
        - name: token
          projected:
            sources: [{ serviceAccountToken: { audience: tenantry.dev, path: token } }]
