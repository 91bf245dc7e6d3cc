/** The reasons of identity providers, and of a directory's entries. */
export const SIGN_IN_REASONS = {
  WrongIssuer: [
    'What answers at the issuer is no OpenID provider, or calls itself by another issuer.',
    "Copy issuer from the provider's /.well-known/openid-configuration.",
  ],
  ProviderUnreachable: [
    'The server gets no answer from the identity provider.',
    "Start the provider, or correct the issuer or the server's network. It is retried.",
  ],
  ProviderUntrusted: [
    "The server does not trust the identity provider's certificate.",
    'Give the server its CA. For pools, set oidc.extraCaCertSecretRef.',
  ],
  ProviderNotAllowed: [
    "RustFS may not call the identity provider's address.",
    'Give it a DNS name, and add its origin to RUSTFS_OUTBOUND_ALLOW_ORIGINS. Pools get that by themselves.',
  ],
  NotInDirectory: [
    'The server finds no such entry in its LDAP directory, under the base that it searches.',
    'Correct ldap, or add the entry to the directory.',
  ],
} as const;
