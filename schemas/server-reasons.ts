/** The reasons that only a Tenant with pools gives: what each means, and what to do. */
export const SERVER_REASONS = {
  ServersNotReady: ['Some RustFS pods are not ready.', "Wait, or read the pods' logs."],
  PoolChangeRefused: ['A pool was removed, reordered or reshaped.', 'Restore it. To grow, add a pool at the end.'],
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
