import { API_VERSION, ownerReferenceTo, recode, type KubeObject } from '../schemas/resource.ts';
import { stale } from '../failures/failure.ts';
import type { ConnectionSecret, ConnectionSecrets } from '../schemas/keys/connection-secrets.ts';
import { CORE } from './api.ts';
import { type KubeClient, saving } from './client.ts';
import { metadataFromSpec, withMetadataFromSpec } from '../schemas/keys/secret-metadata.ts';
import { againstPruning, isTracked } from '../schemas/pruning.ts';

function ownerOf(secret: KubeObject, item: KubeObject): ConnectionSecret['owner'] {
  // A backing Secret is in another namespace, and so can have no owner reference. It is known by its keyring's name.
  if (secret.metadata.namespace !== item.metadata.namespace) return 'us';
  const owner = secret.metadata.ownerReferences?.find((reference) => reference.controller);
  if (!owner) return 'nobody';
  if (owner.apiVersion !== API_VERSION || owner.kind !== item.kind || owner.name !== item.metadata.name) return 'other';
  return owner.uid === item.metadata.uid ? 'us' : 'earlier';
}

/** The Secrets of one item. Each write names the version that was checked, so someone else's is never touched. */
export function connectionSecretsOf(client: KubeClient, item: KubeObject): ConnectionSecrets {
  const placeOf = (name: string): [string | undefined, string] =>
    name.includes('/') ? (name.split('/') as [string, string]) : [item.metadata.namespace, name];
  const find = (name: string): Promise<KubeObject | undefined> => client.find(CORE.Secret, ...placeOf(name));
  /** By name, the version that `read` last gave. Only that version of a Secret that is not ours may be written over. */
  const lastRead = new Map<string, string | undefined>();
  const isOurs = (secret: KubeObject): boolean => ['us', 'earlier'].includes(ownerOf(secret, item));
  return {
    async read(name) {
      const secret = await find(name);
      lastRead.set(name, secret?.metadata.resourceVersion);
      if (!secret) return undefined;
      const data = recode(secret.data ?? {}, 'base64', 'utf8');
      return { owner: ownerOf(secret, item), data, metadata: metadataFromSpec(secret.metadata) };
    },
    async write(name, data, fromSpec = {}) {
      const existing = await find(name);
      if (existing && !isOurs(existing) && existing.metadata.resourceVersion !== lastRead.get(name))
        throw stale(`Secret ${name} appeared meanwhile`);
      const [namespace, ownName] = placeOf(name);
      const metadata = {
        ...existing?.metadata,
        ...withMetadataFromSpec(existing?.metadata ?? {}, fromSpec),
        name: ownName,
        ownerReferences: namespace === item.metadata.namespace ? [ownerReferenceTo(item)] : [],
      };
      // A Secret that came from Git, as after a migration, is ours from now on, and must not be pruned when it leaves Git.
      if (isTracked(metadata)) metadata.annotations = { ...metadata.annotations, ...againstPruning(metadata) };
      const body = { apiVersion: 'v1', kind: 'Secret', metadata, data: recode(data, 'utf8', 'base64') };
      await client.request(saving(`write Secret ${name}`, CORE.Secret, namespace, body));
    },
    async remove(name) {
      const existing = await find(name);
      if (existing && isOurs(existing)) await client.delete(CORE.Secret, existing);
    },
  };
}
