import { ITEMS } from '../../../../schemas/kinds/items.ts';
import { variableIn } from '../../../../schemas/tenant/erasure.ts';
import type { KeyNames } from '../../../../schemas/keys/key-pair.ts';
import type { Pool, Variable } from '../../../../schemas/tenant/servers.ts';
import type { TenantSpec } from '../../../../schemas/tenant/tenant.ts';
import { CONSOLE_PORT, S3_PORT, type Layout } from '../layout.ts';

export const VOLUMES_VARIABLE = 'RUSTFS_VOLUMES';
export const KEY_FOLDER_VARIABLE = 'RUSTFS_KMS_KEY_DIR';
export const KMS_BACKEND_VARIABLE = 'RUSTFS_KMS_BACKEND';
export const OIDC_CA_FOLDER = '/var/run/rustfs/oidc-ca';

const NOTIFY_VARIABLE = 'RUSTFS_NOTIFY_ENABLE';
const AUDIT_VARIABLE = 'RUSTFS_AUDIT_ENABLE';
const ORIGINS_VARIABLE = 'RUSTFS_OUTBOUND_ALLOW_ORIGINS';

export function literal(name: string, value: string | boolean | undefined): Variable[] {
  return value === undefined || value === false ? [] : [{ name, value: String(value) }];
}

function fromSecret(name: string, secret: { name: string } | undefined, key: string | undefined): Variable[] {
  return secret ? [{ name, valueFrom: { secretKeyRef: { name: secret.name, key } } }] : [];
}

export function logFolder({ logging }: TenantSpec): string | undefined {
  return (logging?.mode ?? 'stdout') === 'stdout' ? undefined : (logging?.mountPath ?? '/logs');
}

export function keyFolder(layout: Layout, pool: Pool): string | undefined {
  const { enabled, backend, local } = layout.tenant.spec.encryption ?? {};
  return enabled && backend !== 'vault'
    ? (local?.keyDirectory ?? `${layout.volumePath(pool, 0)}/.kms-keys`)
    : undefined;
}

function kmsVariables(layout: Layout, pool: Pool): Variable[] {
  const { encryption } = layout.tenant.spec;
  if (!encryption?.enabled) return [];
  const { backend = 'local', defaultKeyId = 'default', local, vault, kmsSecret } = encryption;
  const common = [
    ...literal('RUSTFS_KMS_ENABLE', true),
    ...literal(KMS_BACKEND_VARIABLE, backend),
    ...literal('RUSTFS_KMS_DEFAULT_KEY_ID', defaultKeyId),
  ];
  if (backend === 'vault') {
    return [
      ...common,
      ...literal('RUSTFS_KMS_VAULT_ADDRESS', vault?.endpoint),
      ...fromSecret('RUSTFS_KMS_VAULT_TOKEN', kmsSecret, 'vault-token'),
    ];
  }
  return [
    ...common,
    ...literal(KEY_FOLDER_VARIABLE, keyFolder(layout, pool)),
    ...fromSecret('RUSTFS_KMS_LOCAL_MASTER_KEY', local?.masterKeySecretRef, local?.masterKeySecretRef?.key),
    ...literal('RUSTFS_KMS_ALLOW_INSECURE_DEV_DEFAULTS', local?.allowInsecureDevDefaults),
  ];
}

/**
 * RustFS has events and its audit log off by default, and calls no private address that it was not told of. What the servers allow now
 * stays allowed: a target that leaves the spec is retained, and one that is deleted must be deleted while events are on.
 */
function outboundVariables(
  { eventTargets, identityProviders = [] }: TenantSpec,
  running: Variable[],
  asked: string[],
): Variable[] {
  const valuesNow = (name: string): string[] =>
    running.flatMap((variable) => (variable.name === name && variable.value ? variable.value.split(',') : []));
  const declared = eventTargets?.flatMap(({ webhook }) => (webhook ? new URL(webhook.endpoint).origin : [])) ?? [];
  const issuers = identityProviders.flatMap((spec) => ITEMS.IdentityProvider.needsOfPools?.({ spec }).origin ?? []);
  const origins = new Set([...declared, ...issuers, ...asked, ...valuesNow(ORIGINS_VARIABLE)]);
  return [
    ...literal(NOTIFY_VARIABLE, eventTargets !== undefined || valuesNow(NOTIFY_VARIABLE).includes('true')),
    ...literal(
      AUDIT_VARIABLE,
      eventTargets?.some(({ auditLog }) => auditLog) || valuesNow(AUDIT_VARIABLE).includes('true'),
    ),
    ...literal(ORIGINS_VARIABLE, [...origins].sort().join(',') || undefined),
  ];
}

/**
 * The container's variables. Those in `spec.env` replace ours of the same name. `running`: those that the servers have now.
 * `origins`: more that they must be allowed to call.
 */
export function environment(
  layout: Layout,
  pool: Pool,
  [accessKey, secretKey]: KeyNames,
  tls: Variable[],
  running: Variable[] = [],
  origins: string[] = [],
): Variable[] {
  const { spec } = layout.tenant;
  const { ipFamilies = [], ipFamilyPolicy = 'SingleStack' } = spec.network ?? {};
  const everywhere = ipFamilies.includes('IPv6') || ipFamilyPolicy !== 'SingleStack' ? '[::]' : '0.0.0.0';
  const notFromSpec = running.filter(({ name }) => !variableIn(spec.env, name));
  const variables = [
    ...literal(VOLUMES_VARIABLE, layout.volumes().join(' ')),
    ...literal('RUSTFS_ADDRESS', `${everywhere}:${S3_PORT}`),
    ...literal('RUSTFS_CONSOLE_ADDRESS', `${everywhere}:${CONSOLE_PORT}`),
    ...literal('RUSTFS_CONSOLE_ENABLE', true),
    // The image logs to a folder unless this is empty.
    ...literal('RUSTFS_OBS_LOG_DIRECTORY', logFolder(spec) ?? ''),
    ...fromSecret('RUSTFS_ACCESS_KEY', spec.credsSecret, accessKey),
    ...fromSecret('RUSTFS_SECRET_KEY', spec.credsSecret, secretKey),
    ...fromSecret('RUSTFS_RPC_SECRET', spec.rpcSecret, spec.rpcSecret?.key),
    ...tls,
    ...literal('RUSTFS_EXTRA_CA_CERT', spec.oidc?.extraCaCertSecretRef && `${OIDC_CA_FOLDER}/ca.crt`),
    ...kmsVariables(layout, pool),
    ...outboundVariables(spec, notFromSpec, origins),
    ...(spec.env ?? []),
  ];
  return [...new Map(variables.map((variable) => [variable.name, variable])).values()];
}
