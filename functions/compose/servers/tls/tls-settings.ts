import type { TenantSpec } from '../../../../schemas/tenant/tenant.ts';
import type { CaTrust, CertificateEntry } from '../../../../schemas/tenant/tls.ts';

/** `spec.tls` in one form, whichever of its three forms it was written in. */
export interface TlsSettings {
  entries: CertificateEntry[];
  primary: CertificateEntry;
  trust: CaTrust;
}

export interface SecretKey {
  name: string;
  key: string;
}

export function tlsSettings({ tls }: TenantSpec): TlsSettings | undefined {
  if (!tls || (tls.mode ?? 'disabled') === 'disabled') return undefined;
  const single = {
    name: 'server',
    default: true,
    certManager: tls.certManager ?? { secretName: tls.secretName ?? '' },
  };
  const entries = tls.certificates ?? [single];
  const primary = entries.find((entry) => entry.default) ?? single;
  return { entries, primary, trust: tls.caTrust ?? primary.certManager.caTrust ?? {} };
}

export function caKey(reference: { name: string; key?: string } | undefined): SecretKey | undefined {
  return reference && { name: reference.name, key: reference.key ?? 'ca.crt' };
}
