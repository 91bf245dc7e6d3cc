# People sign in with the company's provider. Those in its group "analysts" can read the reports, and nothing else.
apiVersion: tenantry.dev/v1alpha1
kind: Tenant
metadata: { name: staff, namespace: storage }
spec:
  external: { backend: minio, endpoint: 'https://s3.example.com' }
  credsSecret: { name: staff-root }
  identityProviders:
    - name: company
      oidc: { issuer: 'https://id.example.com', clientId: storage, claim: groups, scopes: [openid, groups] }
      credsSecret: { name: sso }
      # A server loads a provider only when it starts. Leave this out to restart it yourself.
      allowRestart: true
  policies:
    # Each value of the claim names a policy.
    - name: analysts
      document:
        inline:
          Version: '2012-10-17'
          Statement:
            - Effect: Allow
              Action: ['s3:GetObject', 's3:ListBucket']
              Resource: ['arn:aws:s3:::reports', 'arn:aws:s3:::reports/*']
  buckets:
    - name: reports
