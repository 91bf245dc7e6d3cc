import { START_EMPTY_ANNOTATION, type BucketStatus } from '../../../schemas/kinds/bucket/bucket.ts';
import { defined } from '../../../schemas/values/json.ts';
import type { Context } from '../../loop/context.ts';
import { hasStrangersKey, observeConnection, type ObservedConnection } from './connection.ts';
import type { DesiredBucket } from './desired.ts';
import { locate, type Location } from './locate.ts';
import { readSettings, type Reading } from './observe-settings.ts';
import { restrictionOf } from './permission.ts';
import { SETTINGS } from './settings/all.ts';
import { asFailure, Failure, permanent, transient } from '../../../failures/failure.ts';
import { keyOf } from '../../../schemas/resource.ts';
import { harmToTiers } from './tier-remote.ts';
import { NO_READER } from '../../../backends/contract/backend.ts';
import { unlessCode } from '../../../failures/overlook.ts';

/** The entry in `status.managed` that says the bucket was declared with object lock. */
export const OBJECT_LOCK = 'objectLock';

export interface ObservedBucket extends Location {
  /** The status, as far as it is about this very bucket. */
  known: BucketStatus;
  isReclaimed: boolean;
  /** Why the ledger could not be read. Until it can, a reclaim does not end. */
  unreadLedger?: Failure;
  /** It had a bucket on the server that answered before. */
  hasMoved?: boolean;
  /** For the status, where a server has no id. */
  endpoint?: string;
  settings: Reading[];
  /** Read only when it matters. */
  objectLock?: boolean;
  connection?: ObservedConnection;
  /** Lifecycle rules that are not ours would take a tier's objects. */
  harmsTiers?: Failure;
  /** It has no mark, and we closed it when its Bucket left Git. */
  wasRemoved?: boolean;
  /** It has no mark, and a connection key that this cluster has no record of. */
  hasStrangersKey?: boolean;
  at: Date;
}

/** What a status says of the Bucket, and not of one bucket on one server. */
export function portable({ bucketName, ownerMark, connectionSecret, rotatedFor }: BucketStatus): BucketStatus {
  return defined({ bucketName, ownerMark, connectionSecret, rotatedFor });
}

/** What a team's earlier Bucket of this name set is still the team's, and so ends with its spec or its permission. */
async function withLedger(status: BucketStatus, bucket: string, context: Context): Promise<BucketStatus> {
  const managed = new Set(status.managed);
  for (const { name } of SETTINGS.filter(restrictionOf))
    if (await context.ledger?.had({ bucket, part: name })) managed.add(name);
  return managed.size > 0 ? { ...status, managed: [...managed].sort() } : status;
}

/** On another server, only its own bucket will do, or one that somebody has filled under its name. */
async function whyItWaits({ name, bucket, isOurs }: Location, { backend }: Context): Promise<Failure | undefined> {
  if (isOurs || (bucket && !(await backend.buckets.emptySince(bucket)))) return undefined;
  const message = `bucket ${name} is on another server than the store's, and its Secret stays as it is: copy it with tenantry migrate, or start without its data by the annotation ${START_EMPTY_ANNOTATION}: "true"`;
  return transient('WaitingForMark', message);
}

/** Where a server has no id, the bucket's own id shows that another store's Bucket has this very bucket. */
function unlessAnothers(location: Location, context: Context): Location {
  const { name, bucket, isOurs, conflict } = location;
  if (!bucket || isOurs || conflict || !context.backend.capabilities.hasRandomBucketIds) return location;
  const holder = context.neighbours.namesakes('Bucket', name).find(({ status }) => status?.bucketId === bucket.id);
  if (!holder) return location;
  const message = `${name} is already claimed by Bucket ${keyOf(holder)}: rename or delete one of the two Bucket resources`;
  return { ...location, conflict: permanent('NameConflict', message) };
}

async function foreignHarm(
  { tiers = [], settings }: DesiredBucket,
  name: string,
  { backend }: Context,
): Promise<Failure | undefined> {
  if (tiers.length === 0 || settings.has('lifecycle')) return undefined;
  // On Garage, a bucket that no key may read has no tier's key either.
  const rules = await backend.settings.lifecycle?.read(name).catch(unlessCode(NO_READER));
  return harmToTiers(rules ?? [], tiers, 'remove that rule on the server, or declare lifecycle without it');
}

/** After a move to another server, a Bucket waits for its data there. */
async function locateOnThisServer(
  desired: DesiredBucket,
  status: BucketStatus,
  context: Context,
): Promise<Location & Pick<ObservedBucket, 'hasMoved' | 'endpoint'>> {
  const { backend, server } = context;
  const found = unlessAnothers(await locate(desired, status, backend.buckets), context);
  const endpoint = backend.capabilities.hasRandomBucketIds ? backend.endpoint : undefined;
  const isElsewhere = (status.endpoint ?? endpoint) !== endpoint && found.bucket?.id !== status.bucketId;
  const hasMoved = server?.isAnother === true || isElsewhere;
  const mayWait = hasMoved && !desired.startsEmpty && !found.conflict;
  return { ...found, conflict: mayWait ? await whyItWaits(found, context) : found.conflict, hasMoved, endpoint };
}

async function whatIsKnown(
  { name, bucket, isOurs }: Location,
  status: BucketStatus,
  { permission }: DesiredBucket,
  context: Context,
): Promise<Pick<ObservedBucket, 'known' | 'isReclaimed' | 'unreadLedger'>> {
  const isAnotherBucket = bucket && (!isOurs || (status.bucketId ?? bucket.id) !== bucket.id);
  const known = isAnotherBucket ? portable(status) : status;
  const isReclaimed = isOurs === true && !known.owned && !context.mode.adopts;
  if (!isReclaimed || permission === 'own') return { known, isReclaimed };
  const recalled = await withLedger(known, name, context).catch(asFailure);
  return recalled instanceof Failure
    ? { known, isReclaimed, unreadLedger: recalled }
    : { known: recalled, isReclaimed };
}

/** Without marks, only these tell whether a bucket that is not ours yet may be taken. */
async function signsOfOwners(
  { name, bucket, isOurs, connection }: ObservedBucket,
  { mark, adopt, exact }: DesiredBucket,
  context: Context,
): Promise<Pick<ObservedBucket, 'wasRemoved' | 'hasStrangersKey'>> {
  const isUnproved = bucket && !adopt;
  if (mark || isOurs || !(isUnproved || exact)) return {};
  // Whoever makes or takes the bucket removes its note, which would else let an earlier owner open it.
  const wasRemoved = (await context.removalNotes.read('Bucket', name)) !== undefined;
  return { wasRemoved, hasStrangersKey: isUnproved && (await hasStrangersKey(connection, name, context)) };
}

function objectLockMatters({ settings, known }: ObservedBucket, desired: DesiredBucket): boolean {
  const versioning = settings.find(({ setting }) => setting.name === 'versioning');
  const wouldSuspend = versioning?.actual !== undefined && !desired.versioning;
  return (
    !desired.only && (desired.objectLock !== undefined || known.managed?.includes(OBJECT_LOCK) === true || wouldSuspend)
  );
}

export async function observeBucket(
  desired: DesiredBucket,
  status: BucketStatus,
  context: Context,
): Promise<ObservedBucket> {
  const { buckets, capabilities } = context.backend;
  const location = await locateOnThisServer(desired, status, context);
  const { name, bucket, isOurs, conflict } = location;
  const memory = await whatIsKnown(location, status, desired, context);
  const observed: ObservedBucket = { ...location, ...memory, settings: [], at: new Date() };
  if ((conflict ?? (desired.only && bucket)) && !isOurs) return observed;

  observed.connection = await observeConnection(desired, memory.known, location, context);
  Object.assign(observed, await signsOfOwners(observed, desired, context));
  // Its settings cannot be read until it has its name back.
  if (bucket?.names.includes(name) === false) return observed;
  observed.settings = await readSettings(desired, memory.known, location, memory.isReclaimed, context);
  if (!bucket) return observed;

  observed.harmsTiers = await foreignHarm(desired, name, context).catch(asFailure);
  if (objectLockMatters(observed, desired) && capabilities.supports.includes('object lock'))
    observed.objectLock = await buckets.hasObjectLock(name);
  return observed;
}
