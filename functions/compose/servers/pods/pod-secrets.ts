import { createHash, createHmac } from 'node:crypto';
import { CONFIG_ENV } from '../../../../schemas/keys/config-env.ts';
import { findKeyPair, type KeyNames } from '../../../../schemas/keys/key-pair.ts';
import type { Variable } from '../../../../schemas/tenant/servers.ts';
import { ROOT_KEY_VARIABLES, RPC_SECRET_VARIABLE } from '../../../../schemas/tenant/startup-checks.ts';
import type { Verdict } from '../../../../schemas/status.ts';
import { urlsIn, type TenantSpec } from '../../../../schemas/tenant/tenant.ts';
import { secretsInAddress } from '../../../../schemas/values/url-secrets.ts';
import { Lookup } from '../../observed.ts';
import { caKey, tlsSettings, type SecretKey } from '../tls/tls-settings.ts';
import { failed, pending } from '../../verdicts.ts';

/** A Secret that the pods cannot start without. */
export interface PodSecret {
  field: string;
  name: string;
  keys: string[];
  /** The keys whose change restarts the pods. */
  rollsOn: string[];
  /** cert-manager will write it. */
  issued?: boolean;
}

const KEY_VARIABLES = [RPC_SECRET_VARIABLE, ...ROOT_KEY_VARIABLES.flat()];

export function secretKeyOf({ valueFrom }: Variable): (SecretKey & { optional?: boolean }) | undefined {
  const source = valueFrom?.secretKeyRef as Partial<SecretKey> | undefined;
  return typeof source?.name === 'string' && typeof source.key === 'string' ? (source as SecretKey) : undefined;
}

const DEFAULT_KEY_NAMES: KeyNames = ['accesskey', 'secretkey'];

export function findRootKey({ credsSecret }: TenantSpec, related: Lookup): ReturnType<typeof findKeyPair> {
  return credsSecret
    ? findKeyPair(credsSecret, (key) => related.secretValue(credsSecret.name, key)?.trim())
    : DEFAULT_KEY_NAMES;
}

/** Which keys of `credsSecret` hold the root key. */
export function rootKeyNames(spec: TenantSpec, related: Lookup): KeyNames {
  const found = findRootKey(spec, related);
  return Array.isArray(found) ? found : DEFAULT_KEY_NAMES;
}

/** The Secrets that the pods read. `related` affects only which keys are read, and not the Secrets' names. */
export function podSecretsOf(spec: TenantSpec, related: Lookup = new Lookup([])): PodSecret[] {
  const secrets: PodSecret[] = [];
  const add = (field: string, reference: SecretKey | undefined, rolls: boolean): void => {
    if (reference)
      secrets.push({ field, name: reference.name, keys: [reference.key], rollsOn: rolls ? [reference.key] : [] });
  };
  const rootKeys = rootKeyNames(spec, related);
  if (spec.credsSecret)
    secrets.push({ field: 'spec.credsSecret', name: spec.credsSecret.name, keys: rootKeys, rollsOn: rootKeys });
  add('spec.rpcSecret', spec.rpcSecret, true);

  const { enabled, backend, kmsSecret, local } = spec.encryption ?? {};
  if (enabled && backend === 'vault')
    add('spec.encryption.kmsSecret', kmsSecret && { ...kmsSecret, key: 'vault-token' }, true);
  // A pod restarted with another master key can read nothing, so that must never happen by itself.
  else if (enabled) add('spec.encryption.local.masterKeySecretRef', local?.masterKeySecretRef, false);

  const tls = tlsSettings(spec);
  for (const { certManager } of tls?.entries ?? []) {
    const { secretName: name, manageCertificate: issued } = certManager;
    secrets.push({ field: 'spec.tls', name, keys: ['tls.crt', 'tls.key'], rollsOn: ['tls.crt', 'ca.crt'], issued });
  }
  add('spec.tls.caTrust.caSecretRef', caKey(tls?.trust.caSecretRef), true);
  add('spec.tls.caTrust.clientCaSecretRef', caKey(tls?.trust.clientCaSecretRef), true);
  add('spec.oidc.extraCaCertSecretRef', caKey(spec.oidc?.extraCaCertSecretRef), true);
  for (const variable of spec.env ?? []) {
    const source = secretKeyOf(variable);
    if (source)
      secrets.push({ field: 'spec.env', name: source.name, keys: source.optional ? [] : [source.key], rollsOn: [] });
  }
  return secrets;
}

export const looksSecret = (variable: string): boolean =>
  KEY_VARIABLES.includes(variable) || /SECRET|TOKEN|PASSWORD|_KEY$|_DSN|CONNECTION_STRING/.test(variable);

/** The values to redact when a server's log is quoted. */
export function secretValuesOf(spec: TenantSpec, related: Lookup): string[] {
  const stored = podSecretsOf(spec).flatMap(({ name }) =>
    Object.keys(related.get('Secret', name)?.data ?? {}).map((key) => related.secretValue(name, key)),
  );
  const written = (spec.env ?? []).filter(({ name }) => looksSecret(name)).map(({ value }) => value);
  const inUrls = urlsIn(spec).flatMap((url) => secretsInAddress(url));
  return [...stored, ...written, ...inUrls].filter((value) => value !== undefined);
}

export function whatIsMissing({ field, name, keys, issued }: PodSecret, related: Lookup): Verdict | undefined {
  const absent = keys.find((key) => related.secretValue(name, key) === undefined);
  if (absent === undefined) return undefined;
  if (issued) return pending('CertificatePending', `waiting for cert-manager to write Secret ${name}`);
  const why = related.secretValue(name, CONFIG_ENV) ? `, because pods cannot read a value inside ${CONFIG_ENV}` : '';
  if (related.get('Secret', name))
    return failed('KeyNotFound', `${field}: Secret ${name} has no key "${absent}": add it${why}`);
  const message = `${field}: Secret ${name} does not exist: create it with ${keys.join(' and ')}`;
  return { ...failed('SecretNotFound', message), cause: { missing: name } };
}

/**
 * Changes when the pods must restart. Each Secret's uid keys its part, so that
 * someone who can read pods but not Secrets cannot test guesses against it.
 */
export function restartDigest(secrets: PodSecret[], related: Lookup): string | undefined {
  const digest = createHash('sha256');
  const rolling = secrets.filter(({ rollsOn }) => rollsOn.length > 0);
  for (const { name, rollsOn } of rolling) {
    const uid = related.get('Secret', name)?.metadata.uid;
    if (!uid) return undefined;
    const values = JSON.stringify(rollsOn.map((key) => related.secretValue(name, key)));
    digest.update(createHmac('sha256', uid).update(values).digest());
  }
  return rolling.length > 0 ? digest.digest('hex').slice(0, 32) : undefined;
}
