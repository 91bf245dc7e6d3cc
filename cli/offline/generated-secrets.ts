import { generableSecrets } from '../../functions/compose/servers/generated-secrets.ts';
import { GENERATED_KEYS, generatedSecretName } from '../../schemas/generated-secrets.ts';
import type { KubeObject } from '../../schemas/resource.ts';
import type { Tenant } from '../../schemas/tenant.ts';

/** No file has the Secrets that a worker generates, and the servers would wait for them. So stand-ins are added. */
export function withGeneratedSecrets(tenant: Tenant, related: KubeObject[]): KubeObject[] {
  const { name: tenantName, namespace } = tenant.metadata;
  const standIns = generableSecrets(tenant).map((secret) => {
    const name = generatedSecretName(tenantName, secret);
    const data = Object.fromEntries(GENERATED_KEYS[secret].map((key) => [key, btoa('generated')]));
    return { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace, uid: name }, data };
  });
  // Of two with one name, the later counts.
  return [...standIns, ...related];
}
