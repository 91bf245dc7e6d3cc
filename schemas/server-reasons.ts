/** The reasons that only a Tenant with pools gives: what each means, and what to do. */
export const SERVER_REASONS = {
  ServersNotReady: ['Some RustFS pods are not ready.', "Wait, or read the pods' logs."],
  ServerStuck: ['A RustFS pod cannot be placed, pulled or started.', "Act on the pod's own reason, in the message."],
  RestartingTogether: ['All servers restart at once, because old and new ones could not talk.', 'Wait.'],
  PoolJoining: ['The servers wait until every pod of a new pool has its node, volumes and image.', 'Wait.'],
  PoolChangeRefused: [
    'A pool was removed, reordered, reshaped or shrunk.',
    'Restore it. To grow, raise the size or add a pool. To remove one, decommission it.',
  ],
  VolumesGrowing: ['Some volumes are still smaller than the spec.', 'Wait, or read the Events of the claim.'],
  VolumeNotGrown: ['A volume cannot be made larger.', 'Allow expansion in its StorageClass, or restore the size.'],
  Decommissioning: ["A pool's objects are moving to the other pools.", 'Wait.'],
  DecommissionFailed: ['RustFS refused or gave up emptying a pool.', 'Mend the cause, and set a new requestId.'],
  NewerImage: ['The servers keep an image that is older than the default.', 'Set spec.image when you want to upgrade.'],
  GatewayApiMissing: ['An HTTPRoute is asked for, without the Gateway API.', 'Install it, or use an Ingress.'],
  NoRootCredentials: ['The Tenant has no root key for the worker to use.', 'Set spec.credsSecret.'],
  ClientCertificateRequired: ['The servers demand a client certificate.', 'Remove clientCaSecretRef, or the items.'],
  CertificatePending: ['A certificate has not been issued yet.', "Wait, or read the Certificate's status."],
  InvalidCertificate: [
    'A certificate cannot be read, or lacks a name.',
    'Issue it again with the names in the message.',
  ],
  CertManagerMissing: [
    'A certificate is to be managed, without cert-manager.',
    'Install it, or supply the Secret yourself.',
  ],
} as const;
