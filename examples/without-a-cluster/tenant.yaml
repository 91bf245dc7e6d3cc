# For storage/tenant.yaml. workflow.yaml applies it, with the Secrets `root` and `app` from the repository's secrets.
apiVersion: tenantry.dev/v1alpha1
kind: Tenant
metadata:
  name: prod
spec:
  external:
    backend: minio
    endpoint: https://s3.example.com
  credsSecret: { name: root }
  buckets:
    - name: uploads
      versioning: true
      quota: { size: 100Gi }
      # So that the nightly check also finds these if somebody adds them by hand.
      anonymous: Private
      lifecycle: { rules: [] }
      pinned: [notifications, replication]
  accessKeys:
    # CI has nowhere to keep a generated key, so this one is brought.
    - name: app
      credsSecret: { name: app }
      grants:
        - { bucket: uploads, access: ReadWrite }
