import { X509Certificate } from 'node:crypto';
import { defined, type JsonObject } from '../../../../schemas/values/json.ts';
import type { Variable } from '../../../../schemas/tenant/servers.ts';
import { serverCount } from '../../../../schemas/tenant/startup-checks.ts';
import type { Verdict } from '../../../../schemas/status.ts';
import type { CertificateEntry } from '../../../../schemas/tenant/tls.ts';
import type { Lookup } from '../../observed.ts';
import { literal } from '../pods/environment.ts';
import type { Layout } from '../layout.ts';
import { caKey, type SecretKey, type TlsSettings } from './tls-settings.ts';
import { certificatesIn, trustOf, type Trust } from './trust.ts';
import { failed, pending } from '../../verdicts.ts';
import type { KubeObject } from '../../../../schemas/resource.ts';

export interface TlsPlan {
  variables: Variable[];
  volume: JsonObject;
  mount: JsonObject;
  demandsClientCertificates: boolean;
  /** A Service host that the default certificate covers. */
  host: string;
  /** What the worker must trust, if the system's CAs will not do. */
  ca: SecretKey | undefined;
  /** What the servers show each other and accept. Left out for a single server. */
  trust: Trust | undefined;
  problem: Verdict | undefined;
}

function parse(entry: CertificateEntry, related: Lookup): X509Certificate | undefined {
  try {
    return new X509Certificate(related.secretValue(entry.certManager.secretName, 'tls.crt') ?? '');
  } catch {
    return undefined;
  }
}

function checkCertificate(layout: Layout, entry: CertificateEntry, related: Lookup): Verdict | undefined {
  const { secretName, secretType, manageCertificate } = entry.certManager;
  const invalid = (why: string): Verdict => failed('InvalidCertificate', `spec.tls: Secret ${secretName} ${why}`);
  const certificate = parse(entry, related);
  if (!certificate) return invalid('has no PEM certificate in tls.crt: put one there');
  const { type } = related.get('Secret', secretName) as { type?: string };
  if (secretType && type !== secretType) return invalid(`is not of type ${secretType}: correct it, or secretType`);

  const { enableInternodeHttps, requireSanMatch = true } = layout.tenant.spec.tls ?? {};
  const needed = [...(entry.hosts ?? []), ...(entry.default && enableInternodeHttps ? layout.podHosts() : [])];
  const uncovered = requireSanMatch ? needed.find((host) => !certificate.checkHost(host)) : undefined;
  if (!uncovered) return undefined;
  return manageCertificate && (entry.certManager.includeGeneratedDnsNames ?? true)
    ? pending('CertificatePending', `waiting for cert-manager to add ${uncovered} to Secret ${secretName}`)
    : invalid(`does not cover ${uncovered}: issue it again with that name`);
}

function trustedCa({ primary, trust }: TlsSettings, related: Lookup): SecretKey | undefined {
  if (trust.source === 'SystemCa') return undefined;
  const own = { name: primary.certManager.secretName, key: 'ca.crt' };
  // Public issuers write no ca.crt.
  return caKey(trust.caSecretRef) ?? (related.secretValue(own.name, own.key) ? own : undefined);
}

function trustAmongServers({ primary, trust }: TlsSettings, ca: SecretKey | undefined, related: Lookup): Trust {
  const chain = certificatesIn(related.secretValue(primary.certManager.secretName, 'tls.crt'));
  const authorities = [
    ...certificatesIn(ca && related.secretValue(ca.name, ca.key)),
    ...(trust.trustLeafCertificateAsCa ? chain.slice(0, 1) : []),
  ];
  return trustOf(chain, authorities, !ca || trust.trustSystemCa === true);
}

/** A new CA and its certificate often arrive one after the other. In between, no server would accept another. */
function checkIssuer(
  { primary }: TlsSettings,
  ca: SecretKey | undefined,
  trust: Trust | undefined,
): Verdict | undefined {
  if (!ca || !trust || trust.issuers.every((issuer) => trust.trusted.includes(issuer))) return undefined;
  const message = `spec.tls: the certificate in Secret ${primary.certManager.secretName} is not signed by ${ca.key} in Secret ${ca.name}: add its CA there, or issue it again`;
  return failed('InvalidCertificate', message);
}

export function planTls(layout: Layout, tls: TlsSettings, related: Lookup): TlsPlan {
  const { entries, primary, trust } = tls;
  const mountPath = layout.tenant.spec.tls?.mountPath ?? '/var/run/rustfs/tls';
  const ca = trustedCa(tls, related);
  const clientCa = caKey(trust.clientCaSecretRef);

  // RustFS serves the pair at the top by default, and the pair in a folder to the host of that name.
  const pairs = entries.map(({ certManager, hosts = [], default: isDefault }) => ({
    name: certManager.secretName,
    items: [...(isDefault ? [''] : []), ...hosts.map((host) => `${host}/`)].flatMap((folder) => [
      { key: 'tls.crt', path: `${folder}rustfs_cert.pem` },
      { key: 'tls.key', path: `${folder}rustfs_key.pem` },
    ]),
  }));
  const file = (from: SecretKey | undefined, path: string): typeof pairs =>
    from ? [{ name: from.name, items: [{ key: from.key, path }] }] : [];
  const sources = [...pairs, ...file(ca, 'ca.crt'), ...file(clientCa, 'client_ca.crt')].map((secret) => ({ secret }));

  const amongServers = serverCount(layout.pools) > 1 ? trustAmongServers(tls, ca, related) : undefined;
  const served = parse(primary, related);
  const hosts = [layout.host('io'), layout.shortHost('io'), layout.host('hl')];
  return {
    variables: [
      ...literal('RUSTFS_TLS_PATH', mountPath),
      ...literal('RUSTFS_TRUST_SYSTEM_CA', trust.trustSystemCa === true || trust.source === 'SystemCa'),
      ...literal('RUSTFS_TRUST_LEAF_CERT_AS_CA', trust.trustLeafCertificateAsCa),
      ...literal('RUSTFS_SERVER_MTLS_ENABLE', clientCa !== undefined),
    ],
    volume: { name: 'rustfs-tls-server', projected: { sources } },
    mount: { name: 'rustfs-tls-server', mountPath, readOnly: true },
    demandsClientCertificates: clientCa !== undefined,
    host: hosts.find((host) => served?.checkHost(host)) ?? layout.host('io'),
    ca:
      ca ??
      (trust.trustLeafCertificateAsCa && served ? { name: primary.certManager.secretName, key: 'tls.crt' } : undefined),
    trust: amongServers,
    problem:
      entries.map((entry) => checkCertificate(layout, entry, related)).find(Boolean) ??
      checkIssuer(tls, ca, amongServers),
  };
}

/** The cert-manager Certificates to create. */
export function certificates(layout: Layout, tls: TlsSettings | undefined): KubeObject[] {
  const managed = tls?.entries.filter((entry) => entry.certManager.manageCertificate) ?? [];
  const services = (['io', 'hl'] as const).flatMap((service) => [layout.shortHost(service), layout.host(service)]);
  return managed.map((entry) => {
    const { secretName, issuerRef, commonName, duration, renewBefore, privateKey, ...source } = entry.certManager;
    const generated = [...services, ...layout.podHosts()];
    const names = [
      ...(entry.hosts ?? []),
      ...(source.dnsNames ?? []),
      ...((source.includeGeneratedDnsNames ?? entry.default) ? generated : []),
    ];
    const spec = defined({
      secretName,
      issuerRef: { group: 'cert-manager.io', kind: 'Issuer', ...issuerRef },
      commonName,
      dnsNames: [...new Set(names)].sort(),
      usages: source.usages?.length ? source.usages : ['server auth'],
      duration,
      renewBefore,
      privateKey,
    });
    return layout.child('Certificate', source.certificateName ?? layout.name(`${entry.name}-tls`), spec);
  });
}
