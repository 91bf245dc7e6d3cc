/** The reasons that only a Tenant with pools gives: what each means, and what to do. */
export const SERVER_REASONS = {
  ServersNotReady: [
    'Some RustFS pods are not ready.',
    'They usually start within minutes. If not, read their logs: kubectl logs -l rustfs.tenant=NAME.',
  ],
  ServerStuck: [
    'A RustFS pod cannot be placed, pulled or started.',
    'Fix what the message names: the image, room on a node, a volume, or what the server logged.',
  ],
  RestartingTogether: [
    'All servers restart at once, because old and new ones could not talk.',
    'It ends by itself. If it lasts, look for a pod that does not stop.',
  ],
  PoolJoining: [
    'The servers wait until every pod of a new pool has its node, volumes and image.',
    "If it lasts, describe the new pool's pods. Removing the pool again is safe until they run.",
  ],
  PoolChangeRefused: [
    'A pool was removed, reordered, reshaped or shrunk.',
    'Put the pool back as it was. To grow, raise its size or add a pool. To remove a pool, decommission it.',
  ],
  VolumesGrowing: [
    'Some volumes are still smaller than the spec.',
    'If it lasts, read the Events of the claim: some volumes grow only when their pod restarts.',
  ],
  VolumeNotGrown: ['A volume cannot be made larger.', 'Allow expansion in its StorageClass, or restore the size.'],
  Decommissioning: [
    "A pool's objects are moving to the other pools.",
    'Follow status.pools[].decommission. To stop it, set action: Cancel.',
  ],
  DecommissionFailed: ['RustFS refused or gave up emptying a pool.', 'Fix the cause, and set a new requestId.'],
  NewerImage: ['The servers keep an image that is older than the default.', 'Set spec.image when you want to upgrade.'],
  GatewayApiMissing: ['An HTTPRoute is asked for, without the Gateway API.', 'Install it, or use an Ingress.'],
  NoRootCredentials: [
    'The Tenant has no root key, or half of one, and none is generated for volumes that exist.',
    'Set spec.credsSecret.',
  ],
  BackUpSecrets: ["The worker generated the servers' Secrets, which are not in Git.", 'Back them up with the volumes.'],
  VolumesExist: [
    'A root key would be generated, and a volume claim of the pools exists already.',
    'Restore the generated Secrets, or set spec.credsSecret.',
  ],
  ClientCertificateRequired: ['The servers demand a client certificate.', 'Remove clientCaSecretRef, or the items.'],
  CertificatePending: [
    'A certificate has not been issued yet.',
    'If it lasts, read the status of the Certificate and of its issuer.',
  ],
  InvalidCertificate: [
    'A certificate cannot be read, or lacks a name.',
    'Issue it again with the names in the message.',
  ],
  CertManagerMissing: [
    'A certificate is to be managed, without cert-manager.',
    'Install it, or supply the Secret yourself.',
  ],
} as const;
