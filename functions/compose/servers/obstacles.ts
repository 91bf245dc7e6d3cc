import { hasRootKey, hasRpcSecret, isStrict, serverCount } from '../../../schemas/tenant/startup-checks.ts';
import type { Variable } from '../../../schemas/tenant/servers.ts';
import type { Verdict } from '../../../schemas/status.ts';
import type { Lookup } from '../observed.ts';
import type { Layout } from './layout.ts';
import { refusePublicKey } from './peers.ts';
import { findRootKey, podSecretsOf, whatIsMissing, type PodSecret } from './pods/pod-secrets.ts';
import { caKey } from './tls/tls-settings.ts';
import { certificatesIn } from './tls/trust.ts';
import { generatedSecretName } from '../../../schemas/tenant/generated-secrets.ts';
import type { Tenant } from '../../../schemas/tenant/tenant.ts';
import { failed } from '../verdicts.ts';

function refuseOidcCa({ tenant }: Layout, related: Lookup): Verdict | undefined {
  const ca = caKey(tenant.spec.oidc?.extraCaCertSecretRef);
  if (!ca || certificatesIn(related.secretValue(ca.name, ca.key)).length > 0) return undefined;
  const message = `spec.oidc.extraCaCertSecretRef: Secret ${ca.name} has no PEM certificate in ${ca.key}: put one there`;
  return failed('InvalidSecret', message);
}

const NO_PEER_SECRET = failed(
  'NoRootCredentials',
  'spec.credsSecret: several servers need a secret to trust each other by, and none is generated for volumes that exist, or beside half a key in env: set credsSecret or rpcSecret',
);

/** A Secret of the user's own is created. One that was generated can only be restored. */
function whatIsLost({ metadata }: Tenant, { field, name }: PodSecret, related: Lookup): Verdict | undefined {
  const isGenerated = (['root', 'rpc'] as const).some((secret) => generatedSecretName(metadata.name, secret) === name);
  if (!isGenerated || related.get('Secret', name)) return undefined;
  const message = `the generated Secret ${name} is gone, and none is made for volumes that exist: restore it, or set ${field}`;
  return failed('SecretNotFound', message);
}

/** What in the Tenant's Secrets would keep new pods from starting, if anything would. */
export function secretsObstacle(layout: Layout, env: Variable[], image: string, related: Lookup): Verdict | undefined {
  const hasPeers = serverCount(layout.pools) > 1 && isStrict(image);
  const { spec } = layout.tenant;
  if (hasPeers && !hasRootKey(spec) && !hasRpcSecret(spec)) return NO_PEER_SECRET;
  const rootKey = findRootKey(spec, related);
  if ('ambiguity' in rootKey) return failed('InvalidSecret', `spec.credsSecret: ${rootKey.ambiguity}`);
  return (
    podSecretsOf(spec, related)
      .map((secret) => whatIsLost(layout.tenant, secret, related) ?? whatIsMissing(secret, related))
      .find(Boolean) ??
    (hasPeers ? refusePublicKey(env, image, related) : undefined) ??
    refuseOidcCa(layout, related)
  );
}
