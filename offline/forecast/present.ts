import { isDeepStrictEqual as equal } from 'node:util';
import { Inputs } from '../../engine/loop/inputs.ts';
import type { RehearsedSecrets } from '../rehearsal/secrets.ts';
import type { Observed } from '../../functions/compose/observed.ts';
import type { InputKind } from '../../schemas/inputs.ts';
import { objectKey, type KubeObject } from '../../schemas/resource.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import type { Objects } from './revision.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { standInSecret, writersOf } from '../generated-secrets.ts';

export type FindInput = (
  namespace: string | undefined,
  kind: InputKind,
  name: string,
) => Promise<KubeObject | undefined>;

/** What a change starts from: a live cluster, or one that is worked out from an earlier revision. */
export interface Present {
  /** Tenants, stores, items and Namespaces. */
  objects: Objects;
  input: FindInput;
  secrets: RehearsedSecrets;
  /** Only for a live cluster: a Tenant's StatefulSets and other children, and their pods and claims. */
  serversOf?(tenant: Tenant): Promise<Pick<Observed, 'children' | 'related'>>;
}

export const inputIn = (
  objects: Objects | undefined,
  ...[namespace, kind, name]: Parameters<FindInput>
): KubeObject | undefined => objects?.get(`${kind} ${objectKey(namespace, name)}`);

export function inputsFrom(find: FindInput): (namespace: string | undefined) => Inputs {
  return (namespace) => new Inputs((kind, name) => find(namespace, kind, name));
}

/** Secrets and ConfigMaps once the files are applied. Secrets are often kept apart, so only a ConfigMap counts as removed. */
export function nextInputs(present: FindInput, files: Objects, earlier: Objects | undefined): FindInput {
  return async (namespace, kind, name) => {
    const [now, next] = [await present(namespace, kind, name), inputIn(files, namespace, kind, name)];
    if (!next) return kind === 'ConfigMap' && inputIn(earlier, namespace, kind, name) ? undefined : now;
    if (now && equal(now.data ?? {}, next.data)) return now;
    return { ...next, metadata: { ...next.metadata, uid: now?.metadata.uid ?? name, resourceVersion: 'next' } };
  };
}

/** A Secret that one of the items is to write, such as the key of a tier's remote, counts as there. */
export function withSecretsToCome(find: FindInput, items: Item[]): FindInput {
  const writers = writersOf(items);
  return async (namespace, kind, name) => {
    const writer = kind === 'Secret' ? writers.get(objectKey(namespace, name)) : undefined;
    return (await find(namespace, kind, name)) ?? (writer && standInSecret(name, writer));
  };
}
