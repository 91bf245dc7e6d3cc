// The edits that an API server would refuse, because the resource would lose track of what it has on the server.
import { idOfEntry, itemIn, type RecordEntry } from '../../engine/record/entries.ts';
import { permanent, type Failure } from '../../failures/failure.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { claimsSomething } from '../../schemas/status.ts';
import { claimsOf } from './other-stores.ts';

function changedField(before: Item, after: Item): string | undefined {
  if (storeKeyOf(before) !== storeKeyOf(after)) return 'storeRef';
  const [was, is] = [before, after].map((item) => claimsOf({ ...item, status: undefined }).join());
  return before.spec.name !== after.spec.name && was !== is ? 'name' : undefined;
}

/** `declared`: the resource of the entry's name in the files, on whichever store. */
export function whyNotEdited(entry: RecordEntry, declared: Item | undefined): Failure | undefined {
  const field = declared && claimsSomething(entry.status) && changedField(itemIn(entry, ''), declared);
  if (!field) return undefined;
  const fix = 'put it back, or give the resource another metadata.name too, and remove the old one with --prune';
  return permanent('Immutable', `spec.${field} of ${idOfEntry(entry)} cannot change: ${fix}`);
}

/** Under another cluster id, a leaving bucket would look like someone else's, and be left as it is. */
export function whyNotRemoved(
  { kind, metadata, status = {} }: Item,
  clusterId: string | undefined,
): Failure | undefined {
  const markedFor = 'ownerMark' in status ? status.ownerMark?.split('.').at(-1) : undefined;
  if (clusterId === undefined || markedFor === undefined || markedFor === clusterId) return undefined;
  return permanent(
    'OwnedByAnother',
    `${kind} ${metadata.name} is to be removed, and bears the mark of cluster id ${markedFor}: pass --cluster-id ${markedFor}`,
  );
}
