import {
  GENERATED_ANNOTATION,
  generatedSecretName,
  RPC_KEY,
  type GeneratedSecret,
} from '../../../schemas/tenant/generated-secrets.ts';
import type { Pool } from '../../../schemas/tenant/servers.ts';
import { hasHalfARootKey, hasRootKey, hasRpcSecret } from '../../../schemas/tenant/startup-checks.ts';
import { condition, type Condition } from '../../../schemas/status.ts';
import type { Tenant } from '../../../schemas/tenant/tenant.ts';
import type { Lookup } from '../observed.ts';
import { secretKeyOf } from './pods/pod-secrets.ts';
import { containerOf, type ClaimTemplate, type Workload } from './pods/workload.ts';

/** How a Tenant's servers get the Secrets that its spec does not name. */
export interface SecretGeneration {
  /** The Tenant, with the generated Secrets filled into its spec. */
  tenant: Tenant;
  used: GeneratedSecret[];
  /** The Secrets that the worker is to make before any volume is claimed. */
  awaited: GeneratedSecret[];
}

const isMarked = ({ metadata }: Pick<ClaimTemplate, 'metadata'>): boolean =>
  metadata.annotations?.[GENERATED_ANNOTATION] !== undefined;

/** The Secrets that could be generated for the Tenant. `generationFor` says which its servers do use. */
export function generableSecrets({ spec }: Tenant): GeneratedSecret[] {
  if (!spec.pools) return [];
  return [...(hasRootKey(spec) ? [] : (['root'] as const)), ...(hasRpcSecret(spec) ? [] : (['rpc'] as const))];
}

function marked(pool: Pool, workload: Workload): Pool {
  // Kubernetes refuses any change to the claims of a StatefulSet that exists.
  if (workload.setOf(pool.name)?.spec.volumeClaimTemplates?.some(isMarked) === false) return pool;
  const annotations = { ...pool.persistence.annotations, [GENERATED_ANNOTATION]: 'true' };
  return { ...pool, persistence: { ...pool.persistence, annotations } };
}

function naming(tenant: Tenant, used: GeneratedSecret[], workload: Workload): Tenant {
  const { name } = tenant.metadata;
  const spec = { ...tenant.spec, pools: tenant.spec.pools?.map((pool) => marked(pool, workload)) };
  if (used.includes('root')) spec.credsSecret = { name: generatedSecretName(name, 'root') };
  if (used.includes('rpc')) spec.rpcSecret = { name: generatedSecretName(name, 'rpc'), key: RPC_KEY };
  return { ...tenant, spec };
}

/** The names of the Secrets that the servers' variables come from. */
export function secretsUsedBy({ sets, pods }: Pick<Workload, 'sets' | 'pods'>): string[] {
  const [running] = [...sets.map(({ spec }) => spec.template), ...pods];
  return (running && containerOf(running)?.env?.flatMap((variable) => secretKeyOf(variable)?.name ?? [])) ?? [];
}

/**
 * Only new servers with no root key get generated Secrets, and their claims say so from then on.
 * Without that mark, servers whose Secret was lost could not be told from those that never had one, and would start
 * with RustFS's public key.
 */
export function generationFor(tenant: Tenant, workload: Workload, related: Lookup): SecretGeneration {
  const { sets, pods, claims } = workload;
  const nameOf = (secret: GeneratedSecret): string => generatedSecretName(tenant.metadata.name, secret);
  const exists = (secret: GeneratedSecret): boolean => related.get('Secret', nameOf(secret)) !== undefined;
  const generable = generableSecrets(tenant);
  const untouched = { tenant, used: [], awaited: [] };
  const isRunning = sets.length + pods.length > 0;

  if (!isRunning && claims.length === 0) {
    if (!generable.includes('root') || hasHalfARootKey(tenant.spec)) return untouched;
    return {
      tenant: naming(tenant, generable, workload),
      used: generable,
      awaited: generable.filter((secret) => !exists(secret)),
    };
  }
  const volumes = sets.length > 0 ? sets.flatMap(({ spec }) => spec.volumeClaimTemplates ?? []) : claims;
  const inUse = secretsUsedBy(workload);
  // A restore may bring back the Secret, or the pods, and claims without their annotations.
  const isRestored = inUse.includes(nameOf('root')) || (generable.includes('root') && exists('root'));
  if (!tenant.spec.pools || !(volumes.some(isMarked) || isRestored)) return untouched;

  // Servers that run would all have to restart at once for an RPC secret that they lack.
  const usesRpc = isRunning ? inUse.includes(nameOf('rpc')) : generable.includes('root') || exists('rpc');
  const used = generable.filter((secret) => secret === 'root' || usesRpc);
  return { tenant: naming(tenant, used, workload), used, awaited: [] };
}

export function backUpCondition({ tenant, used }: SecretGeneration): Condition[] {
  if (used.length === 0) return [];
  const names = used.map((secret) => generatedSecretName(tenant.metadata.name, secret)).join(' and ');
  const message = `back up the generated ${used.length > 1 ? 'Secrets' : 'Secret'} ${names}: Git has no copy, and none is made again while the volumes exist`;
  return [condition('SecretsGenerated', true, 'BackUpSecrets', message)];
}
