// Which keyring an AccessKey's keys are on.
import { createHash } from 'node:crypto';
import { permanent, type Failure } from '../../../failures/failure.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import type { AccessKey } from '../../../schemas/items/access-key.ts';
import { nameOf } from '../../../schemas/items/all.ts';
import { keyOf, objectKey } from '../../../schemas/resource.ts';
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

function takenBy(holder: string): Failure {
  return permanent(
    'NameConflict',
    `AccessKey ${holder} has the keys of an earlier resource of this name, since a handover: choose another name`,
  );
}

/** Until it has a key: a restore may have lost a name that the ledger has, and a handover may have given its own away. */
export async function ownerOf(item: AccessKey, context: Context): Promise<Owner> {
  const owner = recordedOwnerOf(item, context);
  if (item.status?.owned) return owner;
  const earlier = context.leftBehind?.().flatMap(({ keyring }) => keyring ?? []) ?? [];
  for (const name of earlier.includes(owner.name) ? [] : earlier)
    if (!(await context.keyringHolder?.(name))) return { ...owner, name };
  const holder = await context.keyringHolder?.(owner.name);
  if (!holder) return owner;
  // The name that it brought from another server is taken on this one.
  const own = keyringNameOf(keyOf(item), context.clusterId ?? '');
  if (own !== owner.name && !(await context.keyringHolder?.(own))) return { ...owner, name: own };
  throw takenBy(keyOf(holder));
}

/** After a restore no status says who has the keyring, and the resource that it was handed to may not be back yet. */
export async function demandNotHandedOver(resourceKey: string, keyring: string, context: Context): Promise<void> {
  const entry = await context.handedOver?.(keyring);
  if (!entry) return;
  const holder = objectKey(entry.namespace, entry.name);
  if (holder === resourceKey) return;
  const keys = await keyringOn(context.backend, { name: keyring }, entry.parent).list(true);
  if (keys.length > 0) throw takenBy(holder);
}
