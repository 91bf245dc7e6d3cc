import { isDeepStrictEqual as equal } from 'node:util';
import { together, type Failure } from '../../../failures/failure.ts';
import type { BucketStatus } from '../../../schemas/kinds/bucket/bucket.ts';
import type { Action } from '../../loop/action.ts';
import type { DesiredBucket } from './desired.ts';
import { accessTo, isInPlay, managedOf, type Reading } from './observe-settings.ts';
import type { BucketSetting, Origin, SettingState, DesiredValue } from './settings/setting.ts';
import { allowedValue, restrictionOf } from './permission.ts';

export interface SettingPlan {
  action?: Action<BucketStatus>;
  obstacle?: Failure;
  facts?: BucketStatus;
  /** The setting's entries in `status.managed`, from now on. */
  managed: string[];
  /** Its field, if it is set on the server and is not ours. */
  foreign?: string;
}

type BucketState = Pick<SettingState<unknown, unknown>, 'bucket' | 'status' | 'isReclaimed' | 'objectLock'>;

/** Undefined if that would change nothing. */
function writing(
  { setting, actual, isBlind }: Reading,
  bucket: string,
  value: unknown,
  keepsVersions?: boolean,
): Action<BucketStatus> | undefined {
  if (value === actual && !isBlind) return undefined;
  const show = (shown: unknown): unknown => (setting.show ? setting.show(shown, bucket) : shown);
  const [before, after] = [isBlind ? 'unknown, because no key may read it yet' : show(actual), show(value)];
  if (equal(before, after)) return undefined;
  return {
    verb: isBlind ? 'update' : value === undefined ? 'delete' : actual === undefined ? 'create' : 'update',
    id: setting.fields[0] ?? setting.name,
    label: setting.labelOf?.(after),
    before,
    after,
    risk: setting.risk?.(actual, value, keepsVersions),
    protects: setting.protects?.(actual, value),
    category: setting.isExpected?.(actual, value) ? 'expected' : undefined,
    droppable: value !== undefined,
    run: async (context) => accessTo(setting, context)?.write(bucket, value, actual),
  };
}

/** What no read shows is sent with each write of the value, and by itself when only it is out of date. */
function withUnseen(
  action: Action<BucketStatus> | undefined,
  { setting, actual }: Reading,
  bucket: string,
  { value, unseen }: DesiredValue<unknown>,
): Action<BucketStatus> | undefined {
  if (!unseen || (!action && unseen.isInPlace)) return action;
  return {
    ...(action ?? { verb: 'update', id: unseen.id, label: unseen.label }),
    intent: unseen.before,
    compound: true,
    async run(context) {
      await accessTo(setting, context)?.write(bucket, value, actual);
      return unseen.after;
    },
  };
}

function desiredValueOf(
  setting: BucketSetting,
  state: SettingState<unknown, unknown>,
): DesiredValue<unknown> & { manages: string[] } {
  const desiredValue = setting.desiredValue?.(state) ?? { value: state.declared };
  return {
    manages: state.declared !== undefined && desiredValue.value !== undefined ? [setting.name] : [],
    ...desiredValue,
  };
}

function originOf(setting: BucketSetting, { asked }: DesiredBucket, managed: string[], isReclaimed: boolean): Origin {
  if (managed.length > 0 || (isReclaimed && asked?.includes(setting))) return 'team';
  return isReclaimed ? 'unknown' : 'someone else';
}

/** A pinned setting is ours whole, as if we had applied it. */
function pinnedEntries({ setting, actual }: Reading, { pinned }: DesiredBucket): string[] {
  return pinned?.includes(setting) ? (setting.entriesFor?.(actual) ?? [setting.name]) : [];
}

export function planSetting(reading: Reading, desired: DesiredBucket, bucketState: BucketState): SettingPlan {
  const { setting, actual, waits = new Map<string, Failure>() } = reading;
  const { permission, only } = desired;
  const { value: declared, failure: isUnusable } = desired.settings.get(setting.name) ?? {};
  const managed = managedOf(setting, bucketState.status);
  if (reading.failure) return { obstacle: reading.failure, managed };

  const isUnreadable = isUnusable !== undefined && declared === undefined;
  const ours = [...managed, ...pinnedEntries(reading, desired)];
  const state = { ...bucketState, declared, isUnreadable, actual, managed: ours, permission, waits };
  const origin = originOf(setting, desired, managed, bucketState.isReclaimed);
  const allowed = (value: unknown): unknown => allowedValue(setting, value, desired, origin);
  const exceeds = restrictionOf(setting) && writing(reading, bucketState.bucket, allowed(actual)) !== undefined;
  const write = (value: unknown): Action<BucketStatus> | undefined => {
    const action = writing(reading, bucketState.bucket, allowed(value), desired.keepsVersions);
    return action && exceeds ? { ...action, protects: true } : action;
  };
  const safe = (): unknown => (setting.fallback && only !== 'the permission' ? setting.fallback(state) : actual);
  if (only ?? isUnusable) return { action: write(safe()), managed };

  const desiredValue = desiredValueOf(setting, state);
  const { value, manages, facts, needs } = desiredValue;
  const obstacle = together([...waits.values(), desiredValue.obstacle, reading.idle]);
  const action = withUnseen(write(value), reading, bucketState.bucket, desiredValue);
  if (!action) {
    const isForeign = actual !== undefined && !isInPlay(setting, desired, bucketState.status);
    return { obstacle, facts, managed: manages, foreign: isForeign ? setting.fields[0] : undefined };
  }
  const last = reading.isBlind ? undefined : write(safe());
  const cautious = needs && write(needs.without);
  const otherwise = cautious ? { ...cautious, manages, otherwise: last } : last;
  // Whatever fails now, access that is to be closed stays our business until it is.
  const isOwed = action.protects && action.verb === 'delete' && managed.length === 0;
  return {
    action: { ...action, manages, needs: needs?.ids, otherwise },
    obstacle,
    facts,
    managed: isOwed ? [setting.name] : managed,
  };
}
