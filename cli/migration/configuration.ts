import type { Backend } from '../../backends/backend.ts';
import { HIDDEN } from '../../backends/events.ts';
import { RECONCILERS } from '../../engine/kinds/reconcilers.ts';
import { Survey } from '../../engine/survey.ts';
import type { BucketEntry } from '../../schemas/bucket.ts';
import type { EventTargetEntry } from '../../schemas/event-target.ts';
import type { ItemKind } from '../../schemas/items/all.ts';
import { asList, defined, isObject, type JsonObject } from '../../schemas/json.ts';
import { UserError } from '../user-error.ts';
import { translateBucket } from './buckets.ts';
import { addKeys, type Draft, type Translation } from './identities.ts';
import type { Loss } from './losses.ts';
import { holdersOn } from './rights.ts';

type Named = { name: string };

function denialsIn(buckets: BucketEntry[]): Map<string, JsonObject> {
  const denying = ({ policy }: BucketEntry): unknown[] =>
    asList(isObject(policy?.inline) ? policy.inline.Statement : []).filter(
      (statement) => isObject(statement) && statement.Effect === 'Deny',
    );
  return new Map(
    buckets
      .filter((bucket) => denying(bucket).length > 0)
      .map((bucket) => [bucket.name, { Statement: denying(bucket) }]),
  );
}

/** Those that the destination can have, with their Secrets. */
async function eventTargets(
  entries: EventTargetEntry[],
  source: Backend,
  draft: Draft,
  { destination, losses }: Translation,
): Promise<EventTargetEntry[]> {
  const facts = entries.length > 0 ? await source.eventTargets?.list(true) : [];
  return entries.filter(({ name, credsSecret }) => {
    const { token, username, password } = facts?.find((target) => target.name === name)?.values ?? {};
    const isMovable = destination.eventTargets && ![token, password].includes(HIDDEN);
    if (!isMovable) losses.add('settings', `event target ${name}`);
    else if (credsSecret)
      draft.secrets.set(credsSecret.name, defined({ token, username, password }) as Record<string, string>);
    return isMovable;
  });
}

function chosen(buckets: BucketEntry[], wanted: string[] | undefined, earlier: string[]): BucketEntry[] {
  const unknown = wanted?.find((name) => !buckets.some((bucket) => bucket.name === name));
  if (unknown) throw new UserError(`--buckets: the source has no bucket ${unknown} that can be migrated`);
  return buckets.filter(({ name }) => !wanted || wanted.includes(name) || earlier.includes(name));
}

/** What it is a loss of, if something of the kind is left out. */
const LOSS_OF: Record<ItemKind, Loss> = {
  Tier: 'settings',
  EventTarget: 'settings',
  Policy: 'policies',
  User: 'policies',
  Group: 'policies',
  Bucket: 'settings',
  AccessKey: 'keys',
};

/** The source's configuration, as the destination can have it. Buckets of `earlierBuckets` stay in it, though not wanted now. */
export async function translate(
  source: Backend,
  wanted: string[] | undefined,
  earlierBuckets: string[],
  parallelism: number,
  given: Omit<Translation, 'buckets' | 'denials'>,
): Promise<Draft> {
  const { tenant, destination, losses } = given;
  const survey = new Survey(source, tenant, parallelism, { takesOwned: true, takesSecrets: true });
  const read = async <T = Named>(kind: ItemKind): Promise<T[]> => (await RECONCILERS[kind].survey(survey)) as T[];
  const found = chosen(await read<BucketEntry>('Bucket'), wanted, earlierBuckets);
  const translation = { ...given, buckets: found.map(({ name }) => name), denials: denialsIn(found) };
  const draft: Draft = { lists: {}, secrets: new Map(), keyMap: [] };

  // Two servers on one remote prefix would delete each other's objects.
  for (const { name } of await read('Tier')) losses.add('tiering', `tier ${name}`);
  const targets = await eventTargets(await read<EventTargetEntry>('EventTarget'), source, draft, translation);
  draft.lists.eventTargets = targets;
  draft.lists.buckets = found.map((bucket) =>
    translateBucket(
      bucket,
      destination.capabilities,
      targets.map(({ name }) => name),
      losses,
    ),
  );
  const [policies, groups, users] = destination.identities
    ? [await read('Policy'), await read('Group'), await read('User')]
    : [];
  Object.assign(draft.lists, { policies: policies ?? [], groups: groups ?? [] });
  addKeys(await holdersOn(source), users ?? [], draft, translation);
  for (const { kind, name = '', text } of survey.leftOut)
    if (kind !== 'Bucket' || !wanted || wanted.includes(name)) losses.add(LOSS_OF[kind], text);
  return draft;
}
