import { defined } from '../../../../schemas/values/json.ts';
import type { KubeObject } from '../../../../schemas/resource.ts';
import { child } from '../../children.ts';
import type { Layout } from '../layout.ts';
import type { TlsSettings } from './tls-settings.ts';

/** The cert-manager Certificates to create. */
export function certificates(layout: Layout, tls: TlsSettings | undefined): KubeObject[] {
  const managed = tls?.entries.filter((entry) => entry.certManager.manageCertificate) ?? [];
  return managed.map((entry) => {
    const { secretName, issuerRef, commonName, duration, renewBefore, privateKey, ...source } = entry.certManager;
    const generated = [
      layout.shortHost('io'),
      layout.host('io'),
      layout.shortHost('hl'),
      layout.host('hl'),
      ...layout.podHosts(),
    ];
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
    return child(
      layout.tenant,
      'Certificate',
      source.certificateName ?? layout.name(`${entry.name}-tls`),
      spec,
      layout.labels(),
    );
  });
}
