// Which keyring an AccessKey's keys are on.
import { createHash } from 'node:crypto';
import { permanent } from '../../../failures/failure.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import type { AccessKey } from '../../../schemas/items/access-key.ts';
import { nameOf } from '../../../schemas/items/all.ts';
import { keyOf, objectKey } from '../../../schemas/resource.ts';
import type { Entry } from '../../accounting/holdings.ts';
import { keyringOn } from '../../keys/keyrings.ts';
import type { Context } from '../../reconciler.ts';

interface Owner {
  name: string;
  label: string;
}

/** A stored format. */
export function keyringNameOf(resourceKey: string, clusterId: string): string {
  const digest = createHash('sha256').update(`tenantry.dev/accesskey/${resourceKey}/${clusterId}`).digest('hex');
  return `${RESERVED_NAME_PREFIX}a.${digest.slice(0, 32)}`;
}

/** A status keeps the name, so that neither a handover nor a new cluster id replaces a key. */
export function recordedOwnerOf(item: AccessKey, { clusterId = '' }: Context): Owner {
  return { name: item.status?.keyring ?? keyringNameOf(keyOf(item), clusterId), label: nameOf(item) };
}

async function hasKeysLeft({ keyring = '', parent, brought }: Entry, { backend }: Context): Promise<boolean> {
  const ring = keyringOn(backend, { name: keyring }, parent);
  if (brought === undefined) return (await ring.list(true)).length > 0;
  const found = await ring.read(brought, undefined, true);
  return found !== undefined && !found.isReleased && found.grants?.length !== 0;
}

/** The other resource that has keys on it. After a restore only the ledger knows, and that one may not be back yet. */
async function holderOf(keyring: string, item: AccessKey, context: Context): Promise<string | undefined> {
  const holder = await context.keyringHolder?.(keyring);
  if (holder) return keyOf(holder);
  const entry = await context.handedOver?.(keyring);
  if (!entry) return undefined;
  const last = objectKey(entry.namespace, entry.name);
  return last !== keyOf(item) && (await hasKeysLeft(entry, context)) ? last : undefined;
}

/** Until it has a key: a restore may have lost a name that the ledger has, and a handover may have given its own away. */
export async function ownerOf(item: AccessKey, context: Context): Promise<Owner> {
  const owner = recordedOwnerOf(item, context);
  if (item.status?.owned) return owner;
  const earlier = context.leftBehind?.().flatMap(({ keyring }) => keyring ?? []) ?? [];
  for (const name of earlier.includes(owner.name) ? [] : earlier)
    if (!(await holderOf(name, item, context))) return { ...owner, name };
  const holder = await holderOf(owner.name, item, context);
  if (!holder) return owner;
  // The name that it brought from another server is taken on this one.
  const own = keyringNameOf(keyOf(item), context.clusterId ?? '');
  if (own !== owner.name && !(await holderOf(own, item, context))) return { ...owner, name: own };
  throw permanent(
    'NameConflict',
    `AccessKey ${holder} has the keys of an earlier resource of this name, since a handover: choose another name`,
  );
}
