import type { BucketStatus } from '../../../schemas/bucket.ts';
import { permanent, type Failure } from '../../../failures/failure.ts';
import { alreadyExists, refuse, type Action, type Notice, type Plan } from '../../reconciler.ts';
import { CONNECTION, planConnection, type ConnectionState } from './connection.ts';
import type { DesiredBucket } from './desired.ts';
import { isOurs, type Location } from './locate.ts';
import { planSettings, settingOf, type SettingValues } from './settings.ts';

export interface ObservedBucket extends Location {
  settings: SettingValues;
  /** Read only when it matters. */
  objectLock?: boolean;
  /** Set while the lifecycle rules name a tier that is not there. */
  missingTier?: Failure;
  connection: ConnectionState;
}

export const OBJECT_LOCK = 'objectLock';

function immutableDifference(
  desired: DesiredBucket,
  { objectLock }: ObservedBucket,
  status: BucketStatus,
): Failure | undefined {
  const immutable = (field: string, message: string): Failure => permanent('Immutable', message, ['spec', field]);
  const lockWanted = desired.objectLock ?? (status.managed?.includes(OBJECT_LOCK) ? false : undefined);
  if (lockWanted && objectLock === false)
    return immutable(
      OBJECT_LOCK,
      'object lock cannot be turned on in an existing bucket: remove it, or use a new bucket',
    );
  if (lockWanted === false && objectLock)
    return immutable(OBJECT_LOCK, 'object lock cannot be turned off: set objectLock: true');
  if (objectLock && 'versioning' in desired.settings && !desired.settings.versioning) {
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

function existenceActions(
  { mark, region, objectLock }: DesiredBucket,
  { name, bucket }: Location,
): Action<BucketStatus>[] {
  const actions: Action<BucketStatus>[] = [];
  if (!bucket) {
    const after = region || objectLock ? { name, region, objectLock } : name;
    actions.push({
      verb: 'create',
      field: 'bucket',
      after,
      run: ({ backend }) => backend.buckets.create({ name, mark, region, objectLock }),
    });
  } else if (!bucket.names.includes(name)) {
    actions.push({
      verb: 'create',
      field: 'alias',
      after: name,
      run: ({ backend }) => backend.buckets.addName(bucket, name),
    });
  }
  if (mark && !bucket?.marks.includes(mark)) {
    actions.push({
      verb: 'create',
      field: 'owner mark',
      after: mark,
      run: ({ backend }) => backend.buckets.addMark(name, mark),
    });
  }
  return actions;
}

function noticeFor({ name, bucket }: Location, status: BucketStatus): Notice | undefined {
  if (!bucket && status.bucketId !== undefined) {
    return {
      type: 'Warning',
      reason: 'BucketVanished',
      message: `bucket ${name} is gone from the server, with its objects: creating an empty one`,
    };
  }
  const reclaimed = bucket && bucket.marks.length > 0 && !status.owned;
  return reclaimed
    ? { type: 'Normal', reason: 'Reclaimed', message: `bucket ${name} bears this Bucket's mark: taking it back` }
    : undefined;
}

export function planBucket(desired: DesiredBucket, observed: ObservedBucket, status: BucketStatus): Plan<BucketStatus> {
  const { name, bucket, conflict } = observed;
  const { frozen } = desired;
  const ours = bucket && isOurs(desired, status, bucket);
  if (conflict) return refuse(conflict);
  if (frozen && !ours) return refuse(frozen.why);

  const identity = { owned: true, bucketName: name, ownerMark: desired.mark ?? status.ownerMark };
  const notice = noticeFor(observed, status);
  // Its settings cannot be read until it has its name back.
  if (bucket && !bucket.names.includes(name)) {
    const managed = status.owned ? status.managed : [CONNECTION];
    return { actions: existenceActions(desired, observed), facts: { ...identity, managed }, notice };
  }

  const settings = planSettings(desired, name, observed.settings, status);
  const immutable = bucket && !frozen ? immutableDifference(desired, observed, status) : undefined;
  if (bucket && !ours && !desired.adopt && (settings.actions.length > 0 || immutable)) {
    return refuse(
      alreadyExists(
        `bucket ${name}`,
        `with another ${settings.actions[0]?.field ?? String(immutable?.details.path?.[1])}`,
      ),
    );
  }
  const possible = settings.actions.filter(({ setting, verb }) => {
    if (setting === 'lifecycle') return !observed.missingTier;
    if (setting === 'retention') return observed.objectLock !== false;
    return !(setting === 'versioning' && verb === 'delete' && observed.objectLock);
  });
  const connection = planConnection(desired, name, observed.connection, status);
  const actions = [...(frozen ? [] : existenceActions(desired, observed)), ...possible, ...connection.actions];
  const obstacle = frozen?.why ?? immutable ?? connection.obstacle ?? observed.missingTier;
  if (!bucket) return { actions, intent: { ...identity, ...connection.intent, bucketId: undefined }, obstacle, notice };

  const { settled } = settings;
  if (connection.settled) settled.set(CONNECTION, connection.settled);
  if (desired.objectLock && observed.objectLock) settled.set(OBJECT_LOCK, [OBJECT_LOCK]);
  else if (observed.objectLock === false) settled.set(OBJECT_LOCK, []);
  const managed = [
    ...(status.managed ?? []).filter((entry) => !settled.has(settingOf(entry))),
    ...[...settled.values()].flat(),
  ];
  // An earlier owner's key becomes our business together with the bucket, whatever fails before it is revoked.
  const inherited = !status.owned && connection.actions.length > 0 && !managed.includes(CONNECTION) ? [CONNECTION] : [];
  const all = [...managed, ...inherited].sort();
  const facts = {
    ...identity,
    ...connection.facts,
    bucketId: bucket.id,
    region: status.region ?? desired.region,
    managed: all.length > 0 ? all : undefined,
  };
  return { actions, facts, intent: connection.intent, obstacle, notice };
}
