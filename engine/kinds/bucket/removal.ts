import { together } from '../../../failures/failure.ts';
import type { Bucket, BucketStatus } from '../../../schemas/bucket.ts';
import { isInStoreNamespace } from '../../../schemas/kinds.ts';
import { deletion, type Action, type Context, type Plan } from '../../reconciler.ts';
import { CONNECTION } from '../../keys/actions.ts';
import { planKeyRemoval } from '../../keys/removal.ts';
import { identityOf, type DesiredBucket } from './desired.ts';
import { locate, type Location } from './locate.ts';
import { managedOf, readSettings } from './observe-settings.ts';
import { planSetting } from './plan-settings.ts';
import { restrictedIn, restrictionOf } from './permission.ts';
import { SETTINGS } from './settings/all.ts';
import type { BucketSetting } from './settings/setting.ts';

/** The settings of a team's Bucket that end with it. */
export function givingAccess(bucket: Bucket): BucketSetting[] {
  if (isInStoreNamespace(bucket)) return [];
  const asked = restrictedIn(bucket.spec);
  const isManaged = (setting: BucketSetting): boolean => managedOf(setting, bucket.status ?? {}).length > 0;
  return SETTINGS.filter((setting) => restrictionOf(setting) && (asked.includes(setting) || isManaged(setting)));
}

export function toRemove(bucket: Bucket): string | undefined {
  const { spec, status: { bucketName = spec.name, managed = [] } = {} } = bucket;
  if (spec.deletionPolicy === 'Delete') return `bucket ${bucketName}`;
  if (spec.connectionSecret ?? managed.includes(CONNECTION)) return `the key for bucket ${bucketName}`;
  // With the resource gone, nothing would close it when the permission is withdrawn.
  const [access] = givingAccess(bucket).map((setting) => restrictionOf(setting)?.access);
  return access && `${access} bucket ${bucketName}`;
}

export function leavesOpen(bucket: Bucket): string | undefined {
  const { anonymous = 'Private', website, policy, lifecycle, replication } = bucket.spec;
  const mayStayPublic = isInStoreNamespace(bucket);
  const goingOn = [
    mayStayPublic && (anonymous !== 'Private' || website) && 'it stays public',
    mayStayPublic && policy && 'its policy stays in force',
    (lifecycle?.configMapKeyRef ?? lifecycle?.rules?.length) && 'its lifecycle rules go on',
    replication?.length && 'its objects are still copied',
  ].filter(Boolean);
  return goingOn.length > 0 ? `the bucket is retained: ${goingOn.join(', and ')}` : undefined;
}

async function planClosing(item: Bucket, location: Location, context: Context): Promise<Plan<BucketStatus>> {
  const desired: DesiredBucket = {
    ...identityOf(item, context),
    permission: 'none',
    only: 'the permission',
    settings: new Map(),
  };
  const status = { managed: item.status?.managed };
  const readings = await readSettings(desired, status, location, false, context);
  const plans = readings.map((reading) =>
    planSetting(reading, desired, { bucket: location.name, status, isReclaimed: false, objectLock: undefined }),
  );
  return {
    actions: plans.flatMap(({ action }) => action ?? []),
    obstacle: together(plans.map(({ obstacle }) => obstacle)),
  };
}

export async function planRemoval(item: Bucket, context: Context, isLast: boolean): Promise<Plan<BucketStatus>> {
  const { backend, permission } = context;
  const { spec, status = {} } = item;
  const { name, bucket, isOurs, conflict } = await locate(identityOf(item, context), status, backend.buckets);
  if ((conflict ?? bucket) && !isOurs) return { actions: [] };

  const { actions, obstacle } =
    permission !== 'own' && bucket?.names.includes(name)
      ? await planClosing(item, { name, bucket }, context)
      : { actions: [] as Action<BucketStatus>[], obstacle: undefined };
  const field = `bucket ${name}`;
  if (bucket && spec.deletionPolicy === 'Delete' && permission !== 'none')
    actions.push(deletion(field, () => backend.buckets.remove(bucket)));

  // A bucket that still holds objects keeps its key, which is how its team can empty it.
  const needs = isLast ? [] : [field];
  const owner = { bucket: name, bucketId: bucket?.id ?? status.bucketId };
  const keys = status.managed?.includes(CONNECTION) ? await planKeyRemoval(owner, status, context) : undefined;
  actions.push(...(keys?.actions ?? []).map((action) => ({ ...action, needs })));
  return { actions, obstacle: together([obstacle, keys?.obstacle]) };
}
