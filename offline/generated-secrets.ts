import { generableSecrets } from '../functions/compose/servers/generated-secrets.ts';
import { GENERATED_KEYS, generatedSecretName } from '../schemas/tenant/generated-secrets.ts';
import { transient } from '../failures/failure.ts';
import { descriptorOf, nameOf, type Item } from '../schemas/kinds/items.ts';
import { objectKey, secretOf, type KubeObject } from '../schemas/resource.ts';
import type { Tenant } from '../schemas/tenant/tenant.ts';
import { asList } from '../schemas/values/json.ts';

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

/** The items that write a Secret, by that Secret's key. */
export function writersOf(items: Item[]): Map<string, Item> {
  const names = (item: Item): string[] => asList(descriptorOf(item).writesSecret?.(item));
  return new Map(
    items.flatMap((item) => names(item).map((name) => [objectKey(item.metadata.namespace, name), item] as const)),
  );
}

/** For a check or a plan, in place of a Secret that an item has yet to write. */
export const standInSecret = (name: string, { metadata }: Item): KubeObject =>
  secretOf(metadata.namespace, name, {
    AWS_ACCESS_KEY_ID: '(new key)',
    AWS_SECRET_ACCESS_KEY: 'a secret key that is yet to be made',
  });

export function awaitSecret(name: string, writer: Item): never {
  throw transient('Progressing', `waiting for Secret ${name}, which ${writer.kind} ${nameOf(writer)} writes`);
}
