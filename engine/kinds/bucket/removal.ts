import { permanent, together } from '../../../failures/failure.ts';
import type { Bucket, BucketStatus } from '../../../schemas/kinds/bucket/bucket.ts';
import { isInStoreNamespace, isOrphaned } from '../../../schemas/kinds/definitions.ts';
import type { Context } from '../../loop/context.ts';
import {
  deletion,
  DELETION,
  holdingUp,
  labelOf,
  refuse,
  type Action,
  type ItemEvent,
  type Plan,
} from '../../loop/action.ts';
import { CONNECTION } from '../../keys/actions.ts';
import { planKeyRemoval } from '../../keys/removal.ts';
import { identityOf, type DesiredBucket } from './desired.ts';
import { locate, type Location } from './locate.ts';
import { managedOf, readSettings, type Reading } from './observe-settings.ts';
import { planSetting } from './plan-settings.ts';
import { restrictedIn, restrictionOf } from './permission.ts';
import { SETTINGS } from './settings/all.ts';
import type { BucketSetting } from './settings/setting.ts';
import type { FoundBucket, Setting } from '../../../backends/contract/backend.ts';
import { isSince, notingRemoval } from '../../store/removal-notes.ts';
import { riskRefusal } from '../../loop/refusals.ts';
import { acceptsRisk } from '../../../schemas/kinds/object-store/object-store.ts';

/** The settings by which a bucket is open to more than keys with a grant. */
export const OPENING: Setting[] = ['policy', 'website'];

/** The settings that end with a Bucket. Its notifications go on, unless it is a team's. */
export function givingAccess(bucket: Bucket): BucketSetting[] {
  const asked = restrictedIn(bucket.spec);
  const isManaged = (setting: BucketSetting): boolean => managedOf(setting, bucket.status ?? {}).length > 0;
  const ends = (setting: BucketSetting): boolean =>
    isInStoreNamespace(bucket) ? OPENING.includes(setting.name) : restrictionOf(setting) !== undefined;
  return SETTINGS.filter((setting) => ends(setting) && (asked.includes(setting) || isManaged(setting)));
}

function accessInWords(bucket: Bucket): string | undefined {
  const [access] = givingAccess(bucket).map((setting) => restrictionOf(setting)?.access);
  return access && `${access} bucket ${bucket.status?.bucketName ?? bucket.spec.name}`;
}

export function toRemove(bucket: Bucket): string | undefined {
  const { spec, status: { bucketName = spec.name, managed = [] } = {} } = bucket;
  if (spec.deletionPolicy === 'Delete') return `bucket ${bucketName}`;
  if (spec.connectionSecret ?? managed.includes(CONNECTION)) return `the key for bucket ${bucketName}`;
  // With a team's resource gone, nothing would close it when the permission is withdrawn.
  return isInStoreNamespace(bucket) ? undefined : accessInWords(bucket);
}

export function toClose(bucket: Bucket): string | undefined {
  return isInStoreNamespace(bucket) && !isOrphaned(bucket) ? accessInWords(bucket) : undefined;
}

export function leavesOpen(bucket: Bucket, isClosed: boolean): string | undefined {
  const { anonymous = 'Private', website, policy, lifecycle, replication } = bucket.spec;
  // The record of `apply` keeps few fields of a spec.
  const isApplied = (setting: Setting): boolean => bucket.status?.managed?.includes(setting) ?? false;
  const staysOpen = isInStoreNamespace(bucket) && !isClosed;
  const goingOn = [
    staysOpen && (anonymous !== 'Private' || website) && 'it stays public',
    staysOpen && (policy ?? (anonymous === 'Private' && isApplied('policy'))) && 'its policy stays in force',
    (lifecycle?.configMapKeyRef ?? lifecycle?.rules?.length ?? isApplied('lifecycle')) && 'its lifecycle rules go on',
    (replication?.length ?? isApplied('replication')) && 'its objects are still copied',
  ].filter(Boolean);
  return goingOn.length > 0 ? `the bucket is retained: ${goingOn.join(', and ')}` : undefined;
}

/** In the store's own namespace, only what we applied is taken off. */
async function planClosing(item: Bucket, location: Location, context: Context): Promise<Plan<BucketStatus>> {
  const desired: DesiredBucket = {
    ...identityOf(item, context),
    permission: 'none',
    only: 'the permission',
    settings: new Map(),
  };
  const status = { managed: item.status?.managed };
  const isToClose = ({ setting }: Reading): boolean =>
    !isInStoreNamespace(item) || (OPENING.includes(setting.name) && managedOf(setting, status).length > 0);
  const readings = (await readSettings(desired, status, location, false, context)).filter(isToClose);
  const plans = readings.map((reading) =>
    planSetting(reading, desired, { bucket: location.name, status, isReclaimed: false, objectLock: undefined }),
  );
  const told = (action: Action<BucketStatus>): Action<BucketStatus> => {
    const ended = `the access that ${labelOf(action)} gave to bucket ${location.name}`;
    const event: ItemEvent = { type: 'Normal', reason: 'AccessEnded', message: `ended ${ended}` };
    return { ...action, risk: `${ended} ends`, event };
  };
  return {
    actions: plans.flatMap(({ action }) => (action ? told(action) : [])),
    obstacle: together(plans.map(({ obstacle }) => obstacle)),
  };
}

/** A bucket with no mark has nothing else to show that it differs from its spec only because we closed it. */
async function notingActions(item: Bucket, name: string, context: Context): Promise<Action<BucketStatus>[]> {
  if (context.cluster.id !== undefined || !isInStoreNamespace(item)) return [];
  const note = await context.removalNotes.read('Bucket', name).catch(() => undefined);
  return isSince(note, item.metadata.creationTimestamp) ? [] : [notingRemoval('Bucket', name)];
}

const NOTHING: Plan<BucketStatus> = { actions: [] };

/** Only the server can refuse to delete a bucket at the very moment that an object arrives. */
export async function deleteIfEmpty(bucket: FoundBucket, context: Context): Promise<void> {
  const { buckets } = context.backend;
  if (!acceptsRisk(context.store, 'DeleteTakesObjects') && (await buckets.wouldDeleteObjects?.(bucket))) {
    throw riskRefusal(
      'DeleteTakesObjects',
      'in a trial, the server deleted such a bucket with its objects, so one that arrives now would be lost',
      'start SeaweedFS with -s3.allowDeleteBucketNotEmpty=false, or stop its writers and delete the bucket by hand',
    );
  }
  await buckets.remove(bucket);
}

async function planDeletion(name: string, bucket: FoundBucket, context: Context): Promise<Plan<BucketStatus>> {
  const action = deletion<BucketStatus>(`bucket ${name}`, () => deleteIfEmpty(bucket, context));
  const [tier] = await context.tiers.in(bucket.names);
  if (!tier) return { actions: [action] };
  return refuse(holdingUp(action, permanent('InUse', `it is the remote of ${tier.title}: delete the tier first`)));
}

/** A bucket that still holds objects keeps its key, which is how its team can empty it. */
async function planKeysEnd(
  { name, bucket }: Location,
  status: BucketStatus,
  context: Context,
  isLast: boolean,
): Promise<Plan<BucketStatus>> {
  if (!status.managed?.includes(CONNECTION)) return NOTHING;
  const { actions, obstacle } = await planKeyRemoval(
    { bucket: name, bucketId: bucket?.id ?? status.bucketId },
    status,
    context,
  );
  return { actions: actions.map((action) => ({ ...action, needs: isLast ? [] : [DELETION] })), obstacle };
}

export async function planRemoval(item: Bucket, context: Context, isLast: boolean): Promise<Plan<BucketStatus>> {
  const { backend, permission } = context;
  const { spec, status = {} } = item;
  const { name, bucket, isOurs, conflict } = await locate(identityOf(item, context), status, backend.buckets);
  if ((conflict ?? bucket) && !isOurs) return { actions: [] };

  const endsAccess = permission !== 'own' || (!isLast && toClose(item) !== undefined);
  const closing =
    endsAccess && bucket?.names.includes(name) ? await planClosing(item, { name, bucket }, context) : undefined;
  const mayDelete = permission === 'own' || (permission !== 'none' && spec.naming !== 'Exact');
  const deletes = bucket && spec.deletionPolicy === 'Delete' && mayDelete;
  // A note that outlived the bucket would speak for the next one of its name.
  const noting = closing && !deletes ? await notingActions(item, name, context) : [];
  const deleting = deletes ? await planDeletion(name, bucket, context) : NOTHING;
  const keys = await planKeysEnd({ name, bucket }, status, context, isLast);
  const parts: Plan<BucketStatus>[] = [closing ?? NOTHING, { actions: noting }, deleting, keys];
  return {
    actions: parts.flatMap(({ actions }) => actions),
    obstacle: together(parts.map(({ obstacle }) => obstacle)),
  };
}
