import type { FoundBucket } from '../../../backends/contract/backend.ts';
import { Failure, permanent, together } from '../../../failures/failure.ts';
import type { BucketStatus } from '../../../schemas/kinds/bucket/bucket.ts';
import { alreadyExists } from '../../loop/refusals.ts';
import { idsOf, labelOf, refuse, type Action, type ItemEvent, type Plan } from '../../loop/action.ts';
import { CONNECTION } from '../../keys/actions.ts';
import type { KeyPlan } from '../../keys/upkeep.ts';
import { planConnection } from './connection.ts';
import { failuresIn, type DesiredBucket } from './desired.ts';
import { managedOf, type Reading } from './observe-settings.ts';
import { OBJECT_LOCK, type ObservedBucket } from './observe.ts';
import { planSetting, type SettingPlan } from './plan-settings.ts';
import { forgettingRemoval } from '../../store/removal-notes.ts';
import { OPENING } from './removal.ts';
import { unlessEmpty } from '../../../schemas/values/lists.ts';

/** Takes back what a status claimed of a bucket that is not there, or is not ours. */
const NOT_OURS: BucketStatus = {
  owned: undefined,
  bucketId: undefined,
  endpoint: undefined,
  createSentAt: undefined,
  region: undefined,
  keptExclusions: undefined,
};

function immutableDifference(
  desired: DesiredBucket,
  { objectLock, known: status }: ObservedBucket,
): Failure | undefined {
  const immutable = (field: string, message: string): Failure => permanent('Immutable', message, ['spec', field]);
  const lockWanted = desired.objectLock ?? (status.managed?.includes(OBJECT_LOCK) ? false : undefined);
  if (lockWanted && objectLock === false)
    return immutable(
      OBJECT_LOCK,
      'object lock cannot be turned on in an existing bucket: remove objectLock from the spec, or use a new bucket',
    );
  if (lockWanted === false && objectLock)
    return immutable(OBJECT_LOCK, 'object lock cannot be turned off: set objectLock: true');
  if (objectLock && desired.versioning === false) {
    return immutable(
      'versioning',
      'versioning cannot be suspended in a bucket with object lock: remove versioning: false',
    );
  }
  if (status.region && desired.region && status.region !== desired.region) {
    return immutable('region', `the bucket was made for ${status.region}, and cannot move: set region to that`);
  }
  return undefined;
}

function existenceActions(desired: DesiredBucket, { name, bucket, at }: ObservedBucket): Action<BucketStatus>[] {
  const { mark, region } = desired;
  const objectLock = desired.impliesObjectLock || desired.objectLock;
  const actions: Action<BucketStatus>[] = [];
  if (!bucket) {
    const after = region || objectLock ? { name, region, objectLock } : name;
    actions.push({
      verb: 'create',
      id: 'bucket',
      after,
      intent: { owned: true, bucketName: name, createSentAt: at.toISOString() },
      run: async ({ backend }) => ({ bucketId: await backend.buckets.create({ name, mark, region, objectLock }) }),
    });
  } else if (!bucket.names.includes(name)) {
    actions.push({
      verb: 'create',
      id: 'alias',
      after: name,
      run: ({ backend }) => backend.buckets.addName(bucket, name),
    });
  }
  if (mark && !bucket?.marks.includes(mark)) {
    actions.push({
      verb: 'create',
      id: 'mark',
      label: 'owner mark',
      after: mark,
      needs: ['bucket'],
      run: ({ backend }) => backend.buckets.addMark(name, mark),
    });
  }
  return actions;
}

function reclaimEvent(name: string, settings: SettingPlan[]): ItemEvent {
  const kept = settings.flatMap(({ foreign }) => foreign ?? []).join(' and ');
  const message = `bucket ${name} bears this Bucket's mark: taking it back`;
  if (!kept) return { type: 'Normal', reason: 'Reclaimed', message };
  return {
    type: 'Warning',
    reason: 'Reclaimed',
    message: `${message}. It keeps its ${kept}, which the spec does not mention`,
  };
}

function vanishedEvent({ name, hasMoved }: ObservedBucket, { bucketId }: BucketStatus): ItemEvent | undefined {
  if (bucketId === undefined && !hasMoved) return undefined;
  const what = hasMoved ? 'is not on the server that answers now' : 'is gone from the server, with its objects';
  return { type: 'Warning', reason: 'BucketVanished', message: `bucket ${name} ${what}: creating an empty one` };
}

function managedAfter(
  desired: DesiredBucket,
  observed: ObservedBucket,
  settings: SettingPlan[],
  { isManaged }: KeyPlan,
): string[] | undefined {
  const { known, objectLock } = observed;
  const managed = new Set(known.managed);
  for (const entry of observed.settings.flatMap(({ setting }) => managedOf(setting, known))) managed.delete(entry);
  for (const entry of settings.flatMap((setting) => setting.managed)) managed.add(entry);
  if (desired.impliesVersioning) managed.add('versioning');
  if (isManaged) managed.add(CONNECTION);
  else if (isManaged === false) managed.delete(CONNECTION);
  if (desired.objectLock && objectLock) managed.add(OBJECT_LOCK);
  else if (objectLock === false) managed.delete(OBJECT_LOCK);
  return unlessEmpty([...managed].sort());
}

const isRevocation = ({ verb, revokes }: Action<BucketStatus>): boolean => verb === 'delete' && revokes !== undefined;

function needing(ids: string[], action: Action<BucketStatus>): Action<BucketStatus> {
  return {
    ...action,
    needs: [...ids, ...(action.needs ?? [])],
    otherwise: action.otherwise && needing(ids, action.otherwise),
  };
}

/** A bucket that nothing proves ours is taken over only if it is known to match the spec. */
function whyNotTaken(
  { permission }: DesiredBucket,
  { name, settings: readings, wasRemoved, hasStrangersKey }: ObservedBucket,
  settings: SettingPlan[],
  immutable: Failure | undefined,
): Failure | undefined {
  if (hasStrangersKey) return alreadyExists(`bucket ${name}`, "with a key that may be another cluster's", permission);
  const wasClosed = (reading: Reading | undefined): boolean =>
    wasRemoved === true && OPENING.some((setting) => setting === reading?.setting.name);
  const index = settings.findIndex(({ action }, at) => action && !wasClosed(readings[at]));
  const change = settings[index]?.action;
  const differs = change ? labelOf(change) : immutable?.details.path?.[1];
  if (differs === undefined) return together(readings.map(({ failure }) => failure));
  const difference = readings[index]?.isBlind ? `and no key may read its ${differs}` : `with another ${differs}`;
  return alreadyExists(`bucket ${name}`, difference, permission);
}

/** What the settings and the connection Secret need, whoever's the bucket is. */
interface Parts {
  settings: SettingPlan[];
  connection: KeyPlan;
  changes: Action<BucketStatus>[];
  managed: string[] | undefined;
  /** Why some of it could not be read. */
  unread: Failure | undefined;
}

function planParts(desired: DesiredBucket, observed: ObservedBucket): Parts {
  const { name, known, isReclaimed, objectLock } = observed;
  const settings = observed.settings.map((reading) =>
    planSetting(reading, desired, { bucket: name, status: known, isReclaimed, objectLock }),
  );
  const connection = planConnection(observed.connection, known);
  return {
    settings,
    connection,
    changes: [...settings.flatMap(({ action }) => action ?? []), ...connection.actions],
    managed: managedAfter(desired, observed, settings, connection),
    unread: together([
      observed.unreadLedger,
      ...observed.settings.map(({ failure }) => failure),
      observed.connection instanceof Failure ? observed.connection : undefined,
    ]),
  };
}

function factsAbout(bucket: FoundBucket, desired: DesiredBucket, observed: ObservedBucket, parts: Parts): BucketStatus {
  const { name, known } = observed;
  const facts: BucketStatus = { ...NOT_OURS, ...known, ...parts.connection.facts };
  for (const setting of parts.settings) Object.assign(facts, setting.facts);
  // Until all has been read once, what an earlier owner left open must still be looked for.
  const isAllRead = bucket.names.includes(name) && !parts.unread;
  return {
    ...facts,
    owned: known.owned ?? (isAllRead || undefined),
    managed: parts.managed,
    bucketName: name,
    bucketId: bucket.id,
    endpoint: observed.endpoint,
    createSentAt: undefined,
    ownerMark: desired.mark ?? known.ownerMark,
    region: known.region ?? desired.region,
  };
}

/** Nothing but a revocation is sent to a bucket before it has its name and is proved ours. */
function inOrder(desired: DesiredBucket, observed: ObservedBucket, { changes }: Parts): Action<BucketStatus>[] {
  const existence = existenceActions(desired, observed);
  const first = idsOf(existence).filter((id) => !observed.isOurs || id === 'alias');
  return [...existence, ...changes.map((action) => (isRevocation(action) ? action : needing(first, action)))];
}

export function planBucket(desired: DesiredBucket, observed: ObservedBucket, status: BucketStatus): Plan<BucketStatus> {
  const { name, bucket, isOurs, conflict, known, isReclaimed } = observed;
  const parts = planParts(desired, observed);
  const { settings, connection, changes, managed } = parts;
  const whileRefused =
    known.owned && !observed.hasMoved ? { ...(desired.only && connection.facts), managed } : undefined;
  // With a refused spec, whose bucket has the name is none of this Bucket's business.
  if (desired.only) return { actions: changes, facts: whileRefused, obstacle: parts.unread };
  if (conflict) return { actions: changes.filter(isRevocation), facts: whileRefused, obstacle: conflict };

  const hadBucket = status.bucketId !== undefined;
  const immutable = bucket && immutableDifference(desired, observed);
  const refusal = bucket && !isOurs && !desired.adopt && whyNotTaken(desired, observed, settings, immutable);
  if (refusal) return refuse(refusal, hadBucket ? undefined : { ...NOT_OURS, managed: undefined });

  const actions = inOrder(desired, observed, parts);
  if (observed.wasRemoved && !bucket) actions.unshift(forgettingRemoval('Bucket', name));
  else if (observed.wasRemoved) actions.push(forgettingRemoval('Bucket', name));
  const obstacles = [connection, ...settings].map((part) => part.obstacle);
  const obstacle = together([
    failuresIn(desired),
    immutable,
    ...obstacles,
    desired.withheld,
    observed.harmsTiers,
    observed.unreadLedger,
  ]);
  if (!bucket) return { actions, obstacle, facts: { ...NOT_OURS, managed }, event: vanishedEvent(observed, status) };

  const facts = factsAbout(bucket, desired, observed, parts);
  const event = isReclaimed && facts.owned ? reclaimEvent(name, settings) : undefined;
  return { ...connection, actions, obstacle, facts, event };
}
