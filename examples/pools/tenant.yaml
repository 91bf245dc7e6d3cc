# Four RustFS servers, dual stack, with a certificate from cert-manager and keys in Vault.
apiVersion: tenantry.dev/v1alpha1
kind: Tenant
metadata: { name: rustfs, namespace: storage }
spec:
  # Without these two, both Secrets are generated. With the second, a new root key needs no outage.
  credsSecret: { name: root }
  rpcSecret: { name: rpc, key: secret }
  pools:
    - name: pool-0
      servers: 4
      persistence:
        volumesPerServer: 2
        volumeClaimTemplate:
          storageClassName: local-disks
          resources: { requests: { storage: 1Ti } }
  network: { ipFamilyPolicy: PreferDualStack }
  expose:
    s3:
      hosts: [s3.example.com]
      ingress: { className: nginx, tlsSecretName: s3-example-com }
  tls:
    mode: certManager
    enableInternodeHttps: true
    certManager:
      manageCertificate: true
      secretName: rustfs-tls
      issuerRef: { name: private-ca, kind: ClusterIssuer }
  encryption:
    enabled: true
    backend: vault
    vault: { endpoint: 'https://vault.example.com:8200' }
    kmsSecret: { name: vault }
    defaultKeyId: rustfs
  buckets:
    - name: data
      encryption: { type: SSE-S3 }
