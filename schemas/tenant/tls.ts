import type { Static } from '@sinclair/typebox';
import {
  constrained,
  distinct,
  flag,
  integer,
  list,
  object,
  oneOf,
  optional,
  text,
  type Problem,
} from '../validation/builders.ts';
import { absolutePath, caReference, dnsName } from '../fields.ts';

const CaTrust = constrained(
  object('Which CA the servers and the worker trust.', {
    source: optional(
      oneOf("Default CertificateSecretCa: ca.crt in the certificate's Secret.", [
        'CertificateSecretCa',
        'SecretRef',
        'SystemCa',
      ]),
    ),
    caSecretRef: optional(caReference('The CA, for source SecretRef.')),
    clientCaSecretRef: optional(caReference('Demand client certificates from this CA. The worker has none.')),
    trustSystemCa: optional(flag("Also trust the image's CAs.")),
    trustLeafCertificateAsCa: optional(flag('Trust the certificate itself.')),
  }),
  {
    field: 'caSecretRef',
    message: 'set caSecretRef if, and only if, source is SecretRef',
    cel: "has(self.caSecretRef) == (has(self.source) && self.source == 'SecretRef')",
    holds: ({ source, caSecretRef }) => (caSecretRef !== undefined) === (source === 'SecretRef'),
  },
);
export type CaTrust = Static<typeof CaTrust>;

const CertificateSource = constrained(
  object('Where a certificate comes from.', {
    secretName: dnsName('The Secret with tls.crt and tls.key.'),
    secretType: optional(text('If set, the type that the Secret must have.')),
    manageCertificate: optional(flag('Have cert-manager issue it. Default false: the Secret is yours.')),
    certificateName: optional(dnsName('The name of the Certificate.')),
    issuerRef: optional(
      object('Who issues it.', {
        name: dnsName("The issuer's name."),
        kind: optional(text('Default Issuer.')),
        group: optional(text('Default cert-manager.io.')),
      }),
    ),
    commonName: optional(text('The common name.')),
    dnsNames: optional(list('More names to cover.', text('A DNS name.', { maxLength: 253 }), 256)),
    includeGeneratedDnsNames: optional(flag('Cover the Services and pods. Default: only in the default certificate.')),
    duration: optional(text('How long it lasts, such as 2160h.')),
    renewBefore: optional(text('How early to renew, such as 360h.')),
    usages: optional(list('Key usages. Default server auth.', text('A usage.'), 32)),
    privateKey: optional(
      object('As in a Certificate.', {
        algorithm: optional(text('RSA, ECDSA or Ed25519.')),
        encoding: optional(text('PKCS1 or PKCS8.')),
        rotationPolicy: optional(text('Never or Always.')),
        size: optional(integer('Bits.')),
      }),
    ),
    caTrust: optional(CaTrust),
  }),
  {
    field: 'issuerRef',
    message: 'manageCertificate needs issuerRef',
    cel: '!has(self.manageCertificate) || !self.manageCertificate || has(self.issuerRef)',
    holds: ({ manageCertificate, issuerRef }) => !manageCertificate || issuerRef !== undefined,
  },
);

const CertificateEntry = constrained(
  object('One of several certificates, chosen by SNI.', {
    name: dnsName('A name for the entry.'),
    default: optional(flag('Served when no host matches. Exactly one is the default.')),
    hosts: optional(list('The hosts to serve it for.', dnsName('A host name.'), 64)),
    certManager: CertificateSource,
  }),
  {
    field: 'hosts',
    message: 'set hosts, or default: true',
    holds: (entry) => Boolean(entry.default || entry.hosts?.length),
  },
  {
    field: 'certManager',
    message: 'trust is for the whole server: move caTrust to spec.tls',
    holds: (entry) => entry.default === true || !entry.certManager.caTrust,
  },
);
export type CertificateEntry = Static<typeof CertificateEntry>;

function checkHosts(entries: CertificateEntry[]): Problem[] {
  const hosts = entries.flatMap((entry) => entry.hosts ?? []);
  const repeated = hosts.find((host, index) => hosts.indexOf(host) !== index);
  return repeated ? [{ path: [], message: `host ${repeated} is listed twice: keep one` }] : [];
}

export const Tls = constrained(
  object('HTTPS for the servers.', {
    mode: optional(
      oneOf('Default disabled. external takes Secrets of your own.', ['disabled', 'external', 'certManager']),
    ),
    secretName: optional(dnsName('Your own Secret with tls.crt, tls.key and perhaps ca.crt.')),
    certManager: optional(CertificateSource),
    certificates: optional(
      constrained(list('Several certificates.', CertificateEntry, 64, 1), distinct('name'), checkHosts, {
        message: 'mark exactly one certificate default: true',
        holds: (entries) => entries.filter((entry) => entry.default).length === 1,
      }),
    ),
    caTrust: optional(CaTrust),
    enableInternodeHttps: optional(flag('Servers reach each other over HTTPS. Needed with more than one server.')),
    requireSanMatch: optional(
      flag('With internode HTTPS, refuse a certificate that does not cover every pod. Default true.'),
    ),
    mountPath: optional(absolutePath('Where certificates are mounted. Default /var/run/rustfs/tls.')),
    rotationStrategy: optional(
      oneOf('Only Rollout is supported: pods restart when a certificate changes.', ['Rollout', 'HotReload']),
    ),
  }),
  {
    field: 'mode',
    message: 'set exactly one of secretName, certManager and certificates',
    holds: ({ mode = 'disabled', secretName, certManager, certificates }) =>
      mode === 'disabled' || [secretName, certManager, certificates].filter(Boolean).length === 1,
  },
  {
    field: 'mode',
    message: 'a certificate is named but TLS is off by default: set mode to external, certManager or disabled',
    holds: ({ mode, secretName, certManager, certificates }) =>
      mode !== undefined || !(secretName ?? certManager ?? certificates),
  },
  {
    field: 'rotationStrategy',
    message: 'HotReload is not supported: use Rollout',
    cel: "!has(self.rotationStrategy) || self.rotationStrategy == 'Rollout'",
    holds: ({ rotationStrategy }) => rotationStrategy !== 'HotReload',
  },
);
export type Tls = Static<typeof Tls>;
