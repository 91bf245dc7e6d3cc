import { defined } from '../../../../schemas/values/json.ts';
import type { KubeObject } from '../../../../schemas/resource.ts';
import type { Layout } from '../layout.ts';
import type { TlsSettings } from './tls-settings.ts';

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
