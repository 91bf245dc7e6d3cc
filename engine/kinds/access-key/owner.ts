// Which keyring an AccessKey's keys are on.
import { permanent } from '../../../failures/failure.ts';
import { generatedSecretOf, type AccessKey } from '../../../schemas/kinds/access-key/access-key.ts';
import { nameOf } from '../../../schemas/kinds/items.ts';
import { keyOf, objectKey } from '../../../schemas/resource.ts';
import type { LedgerEntry } from '../../keys/accounting/holdings.ts';
import { keyringOn } from '../../keys/keyrings.ts';
import type { Context } from '../../loop/context.ts';
import { commonKeyringOf, keyringNameOf } from './keyring-names.ts';
import { commonKeyringFor, originOf } from './common-keyring.ts';

interface Owner {
  name: string;
  label: string;
  resource: string;
}

const ownKeyringOf = (item: AccessKey, { cluster }: Context): string =>
  keyringNameOf(keyOf(item), cluster.id ?? cluster.uid ?? '');

/** A status keeps the name, so that neither a handover nor a new cluster id replaces a key. */
export function recordedOwnerOf(item: AccessKey, context: Context): Owner {
  const name = item.status?.keyring ?? ownKeyringOf(item, context);
  return { name, label: nameOf(item), resource: `AccessKey ${keyOf(item)}` };
}

async function hasKeysLeft({ keyring = '', parent, brought }: LedgerEntry, { backend }: Context): Promise<boolean> {
  const ring = keyringOn(backend, { name: keyring }, parent);
  if (brought === undefined) return (await ring.list(true)).length > 0;
  const found = await ring.read(brought, undefined, true);
  return found !== undefined && !found.isReleased && found.grants?.length !== 0;
}

/** The other resource that has keys on it. After a restore only the ledger knows, and that one may not be back yet. */
async function holderOf(keyring: string, item: AccessKey, context: Context): Promise<string | undefined> {
  const holder = context.server && (await context.neighbours.keyringHolder(keyring, context.server.id));
  if (holder) return keyOf(holder);
  const entry = await context.ledger?.handedOver(keyring);
  if (!entry) return undefined;
  const last = objectKey(entry.namespace, entry.name);
  return last !== keyOf(item) && (await hasKeysLeft(entry, context)) ? last : undefined;
}

/** Until it has a key: a restore may have lost a name that the ledger has, and a handover may have given its own away. */
async function unownedOwnerOf(owner: Owner, item: AccessKey, context: Context): Promise<Owner> {
  const earlier = context.ledger?.leftBehind().flatMap(({ keyring }) => keyring ?? []) ?? [];
  for (const name of earlier.includes(owner.name) ? [] : earlier)
    if (!(await holderOf(name, item, context))) return { ...owner, name };
  const holder = await holderOf(owner.name, item, context);
  if (!holder) return owner;
  // The name that it brought from another server is taken on this one.
  const own = ownKeyringOf(item, context);
  if (own !== owner.name && !(await holderOf(own, item, context))) return { ...owner, name: own };
  throw permanent(
    'NameConflict',
    `AccessKey ${holder} has the keys of an earlier resource of this name, since a handover: choose another name`,
  );
}

/** `replacesSecret`: its Secret was restored from another cluster, and holds that cluster's key. */
export async function ownerOf(item: AccessKey, context: Context): Promise<{ owner: Owner; replacesSecret?: boolean }> {
  const owner = recordedOwnerOf(item, context);
  if (item.status?.owned) return { owner };
  const [common, name] = [commonKeyringFor(item, context), generatedSecretOf(item)];
  const secret = common && name ? await context.connectionSecrets?.read(name) : undefined;
  const origin = common && secret?.owner === 'nobody' ? await originOf(secret, item, common, context) : undefined;
  const likely = origin === 'common' ? { ...owner, name: commonKeyringOf(keyOf(item)) } : owner;
  return { owner: await unownedOwnerOf(likely, item, context), replacesSecret: origin === 'elsewhere' };
}
