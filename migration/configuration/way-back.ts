// The way back moves objects, and the buckets that were made since. The first source's configuration is the original,
// and the other server has only a translation of it, so what was changed there is named and not translated back.
import { RECONCILERS } from '../../engine/kinds/reconcilers.ts';
import { Survey } from '../../engine/store/survey.ts';
import type { BucketEntry } from '../../schemas/kinds/bucket/bucket.ts';
import { UserError } from '../../failures/user-error.ts';
import { translateBucket } from './buckets.ts';
import { isKey, labelOf, nameOnServer } from './described.ts';
import type { ApplyOptions } from './destination.ts';
import type { MigrationState } from '../state/folder.ts';
import { ConfigurationFollower } from './follower.ts';
import type { Draft } from '../identities.ts';
import { Losses } from '../losses.ts';
import { holdersOn } from '../rights/holders.ts';
import { keepRights } from '../rights/same-rights.ts';
import type { Side } from '../sides.ts';

async function noteChanges(
  from: Side,
  survey: Survey,
  forward: MigrationState,
  options: ApplyOptions,
  losses: Losses,
): Promise<void> {
  const moved = Object.values(forward.items);
  const follower = new ConfigurationFollower(from, structuredClone(forward), options);
  await follower.look();
  for (const item of follower.compare(moved.filter(({ seen }) => seen))) {
    const change = item.isGone ? 'it was deleted' : item.stays.length > 0 && `its ${item.stays.join(', ')} changed`;
    if (change) losses.add(isKey(item) ? 'keys' : 'settings', `${labelOf(item)}: ${change} after the move`);
  }
  const known = new Set(moved.filter(isKey).map(nameOnServer));
  const root = await from.backend.rootAccessKey();
  for (const { accessKey, label } of (await holdersOn(survey.backend, await survey.exportedKeys())).holders)
    if (!known.has(accessKey) && accessKey !== root) losses.add('keys', `key ${label}: it was made after the move`);
}

/** `draft` has the buckets to make, and `returning` those that the first source still has. */
export async function draftOfWayBack(
  from: Side,
  to: Side,
  forward: MigrationState,
  options: ApplyOptions & { buckets?: string[] },
  losses: Losses,
): Promise<{ draft: Draft; returning: BucketEntry[] }> {
  const survey = new Survey(from.backend, to.store.metadata.name, options.parallelism, {
    takesOwned: true,
    takesSecrets: true,
  });
  const all = (await RECONCILERS.Bucket.survey(survey)) as BucketEntry[];
  const unknown = options.buckets?.find((name) => !all.some((bucket) => bucket.name === name));
  if (unknown) throw new UserError(`--buckets: the source has no bucket ${unknown} that can be migrated`);
  const [buckets, returning]: [BucketEntry[], BucketEntry[]] = [[], []];
  for (const entry of all.filter(({ name }) => options.buckets?.includes(name) ?? true)) {
    const isOriginal =
      entry.name in forward.buckets && !(labelOf({ kind: 'Bucket', fields: entry }) in (forward.back?.items ?? {}));
    const isThere = isOriginal && (await to.backend.buckets.findByName(entry.name));
    const translated = translateBucket(entry, to.backend.capabilities, [], isThere ? new Losses() : losses);
    (isThere ? returning : buckets).push(translated);
  }
  for (const { kind, isWhole, text } of survey.leftOut) if (kind === 'Bucket' && isWhole) losses.add('buckets', text);
  await noteChanges(from, survey, forward, options, losses);
  const marks = new Map([...survey.marks].filter(([name]) => buckets.some((bucket) => bucket.name === name)));
  const notes = ['This is the way back: the destination is the server that earlier runs copied from.'];
  const versioned = buckets.filter(({ versioning }) => versioning).map(({ name }) => name);
  const draft = { lists: { buckets }, secrets: new Map(), keyMap: [], marks, versioned, notes };
  await keepRights(draft, { source: from.backend.capabilities, destination: to.backend.capabilities }, losses);
  return { draft, returning };
}
