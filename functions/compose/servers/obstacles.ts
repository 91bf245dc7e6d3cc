import { isStrict, serverCount } from '../../../schemas/startup-checks.ts';
import type { Variable } from '../../../schemas/servers.ts';
import { verdict, type Verdict } from '../../../schemas/status.ts';
import type { Lookup } from '../observed.ts';
import type { Layout } from './layout.ts';
import { refusePublicKey } from './peers.ts';
import { findRootKey, podSecretsOf, whatIsMissing } from './pod-secrets.ts';
import { caKey } from './tls-settings.ts';
import { certificatesIn } from './trust.ts';

function refuseOidcCa({ tenant }: Layout, related: Lookup): Verdict | undefined {
  const ca = caKey(tenant.spec.oidc?.extraCaCertSecretRef);
  if (!ca || certificatesIn(related.secretValue(ca.name, ca.key)).length > 0) return undefined;
  const message = `spec.oidc.extraCaCertSecretRef: Secret ${ca.name} has no PEM certificate in ${ca.key}: put one there`;
  return verdict('Failed', 'InvalidSecret', message);
}

/** What in the Tenant's Secrets would keep new pods from starting, if anything would. */
export function secretsObstacle(layout: Layout, env: Variable[], image: string, related: Lookup): Verdict | undefined {
  const hasPeers = serverCount(layout.pools) > 1 && isStrict(image);
  const rootKey = findRootKey(layout.tenant.spec, related);
  if ('ambiguity' in rootKey) return verdict('Failed', 'InvalidSecret', `spec.credsSecret: ${rootKey.ambiguity}`);
  return (
    podSecretsOf(layout.tenant.spec, related)
      .map((secret) => whatIsMissing(secret, related))
      .find(Boolean) ??
    (hasPeers ? refusePublicKey(env, image, related) : undefined) ??
    refuseOidcCa(layout, related)
  );
}
