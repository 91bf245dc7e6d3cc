import {
  GENERATED_ANNOTATION,
  generatedSecretName,
  RPC_KEY,
  type GeneratedSecret,
} from '../../../schemas/generated-secrets.ts';
import type { Pool } from '../../../schemas/servers.ts';
import { hasRootKey, hasRpcSecret, ROOT_KEY_VARIABLES, RPC_SECRET_VARIABLE } from '../../../schemas/startup-checks.ts';
import { variableIn } from '../../../schemas/erasure.ts';
import { condition, type Condition } from '../../../schemas/status.ts';
import type { Tenant, TenantSpec } from '../../../schemas/tenant.ts';
import type { Lookup } from '../observed.ts';
import { secretKeyOf } from './pod-secrets.ts';
import { containerOf, type ClaimTemplate, type Workload } from './workload.ts';

/** How a Tenant's servers get the Secrets that its spec does not name. */
export interface Generation {
  /** The Tenant, as if it named them. */
  tenant: Tenant;
  used: GeneratedSecret[];
  /** Those that the worker is to make before any volume is claimed. */
  awaited: GeneratedSecret[];
}

const isMarked = ({ metadata }: Pick<ClaimTemplate, 'metadata'>): boolean =>
  metadata.annotations?.[GENERATED_ANNOTATION] !== undefined;

/** Half a key in `env` counts too: it would replace that half of a generated one. */
function namesRootKey(spec: TenantSpec): boolean {
  return hasRootKey(spec) || ROOT_KEY_VARIABLES.flat().some((name) => variableIn(spec.env, name));
}

/** Those that the servers could be using. Which they do use follows from what runs. */
export function generableSecrets({ spec }: Tenant): GeneratedSecret[] {
  if (!spec.pools) return [];
  return [...(namesRootKey(spec) ? [] : (['root'] as const)), ...(hasRpcSecret(spec) ? [] : (['rpc'] as const))];
}

function marked(pool: Pool): Pool {
  const annotations = { ...pool.persistence.annotations, [GENERATED_ANNOTATION]: 'true' };
  return { ...pool, persistence: { ...pool.persistence, annotations } };
}

function naming(tenant: Tenant, used: GeneratedSecret[]): Tenant {
  const { name } = tenant.metadata;
  const spec = { ...tenant.spec, pools: tenant.spec.pools?.map(marked) };
  if (used.includes('root')) spec.credsSecret = { name: generatedSecretName(name, 'root') };
  if (used.includes('rpc')) spec.rpcSecret = { name: generatedSecretName(name, 'rpc'), key: RPC_KEY };
  return { ...tenant, spec };
}

/**
 * Only new servers with neither a root key nor an RPC secret get generated ones, and their claims say so from then on. Without that mark, servers
 * whose Secret was lost could not be told from those that never had one, and would start with RustFS's public key.
 */
export function generationFor(tenant: Tenant, { sets, pods, claims }: Workload, related: Lookup): Generation {
  const nameOf = (secret: GeneratedSecret): string => generatedSecretName(tenant.metadata.name, secret);
  const exists = (secret: GeneratedSecret): boolean => related.get('Secret', nameOf(secret)) !== undefined;
  const generable = generableSecrets(tenant);
  const untouched = { tenant, used: [], awaited: [] };
  const [running] = [...sets.map(({ spec }) => spec.template), ...pods];

  if (!running && claims.length === 0) {
    if (!generable.includes('root') || !generable.includes('rpc')) return untouched;
    return {
      tenant: naming(tenant, generable),
      used: generable,
      awaited: generable.filter((secret) => !exists(secret)),
    };
  }
  const volumes = sets.length > 0 ? sets.flatMap(({ spec }) => spec.volumeClaimTemplates ?? []) : claims;
  // A restore may bring back the Secret, and claims without their annotations.
  const isRestored = !running && generable.includes('root') && exists('root');
  if (!tenant.spec.pools || !(volumes.some(isMarked) || isRestored)) return untouched;

  const variable = running && variableIn(containerOf(running)?.env, RPC_SECRET_VARIABLE);
  const usesRpc = running ? variable && secretKeyOf(variable)?.name === nameOf('rpc') : exists('rpc');
  const used = generable.filter((secret) => secret === 'root' || usesRpc);
  return { tenant: naming(tenant, used), used, awaited: [] };
}

export function backUpCondition({ tenant, used }: Generation): Condition[] {
  if (used.length === 0) return [];
  const names = used.map((secret) => generatedSecretName(tenant.metadata.name, secret)).join(' and ');
  const message = `back up the generated ${used.length > 1 ? 'Secrets' : 'Secret'} ${names}: Git has no copy, and none is made again while the volumes exist`;
  return [condition('SecretsGenerated', true, 'BackUpSecrets', message)];
}
