import { isDeepStrictEqual as equal } from 'node:util';
import { NO_READER, type FoundBucket, type SettingAccess } from '../../../backends/contract/backend.ts';
import { asFailure, type Failure } from '../../../failures/failure.ts';
import type { BucketStatus } from '../../../schemas/kinds/bucket/bucket.ts';
import type { Context } from '../../loop/context.ts';
import type { DesiredBucket } from './desired.ts';
import { SETTINGS } from './settings/all.ts';
import type { BucketSetting } from './settings/setting.ts';
import { restrictionOf } from './permission.ts';

/** One setting on the server. A failure to read it says nothing of the others. */
export interface Reading {
  setting: BucketSetting;
  actual?: unknown;
  waits?: Map<string, Failure>;
  /** Why the bucket does not do as `actual` says. */
  idle?: Failure;
  failure?: Failure;
  /** It cannot be read until it has been written. */
  isBlind?: boolean;
}

export function managedOf({ name }: BucketSetting, { managed = [] }: BucketStatus): string[] {
  return managed.filter((entry) => entry === name || entry.startsWith(`${name}.`));
}

export function accessTo(
  { name }: BucketSetting,
  { backend }: Pick<Context, 'backend'>,
): SettingAccess<unknown> | undefined {
  return backend.settings[name];
}

/** Ours to look after: it is declared or pinned, or we applied it earlier. */
export function isInPlay(setting: BucketSetting, desired: DesiredBucket, status: BucketStatus): boolean {
  const isInSpec = desired.settings.has(setting.name) || desired.pinned?.includes(setting) === true;
  return isInSpec || managedOf(setting, status).length > 0;
}

function matters(setting: BucketSetting, desired: DesiredBucket, status: BucketStatus, isReclaimed: boolean): boolean {
  if (desired.only === 'the permission' && !restrictionOf(setting)) return false;
  const canOnlyFallBack = desired.only !== undefined || desired.settings.get(setting.name)?.failure !== undefined;
  if (canOnlyFallBack && !setting.fallback) return false;
  return isInPlay(setting, desired, status) || (setting.isWatched?.(desired.permission, isReclaimed) ?? false);
}

async function waitsOf(
  setting: BucketSetting,
  value: unknown,
  actual: unknown,
  name: string,
  context: Context,
): Promise<Reading['waits']> {
  if (!setting.waitsFor) return undefined;
  const show = (shown: unknown): unknown => (setting.show ? setting.show(shown, name) : shown);
  return equal(show(value), show(actual)) ? undefined : setting.waitsFor(value, context, name);
}

/** A failure to look is an obstacle too, and does not keep the setting itself from being written. */
async function whyNotAsSet(
  access: SettingAccess<unknown>,
  name: string,
  actual: unknown,
): Promise<Failure | undefined> {
  const idle = actual === undefined ? undefined : await access.whyIdle?.(name, actual);
  return idle ?? access.whyWider?.(name, actual).catch(asFailure);
}

/** `bucket` is undefined for one that does not exist yet. */
export async function readSettings(
  desired: DesiredBucket,
  status: BucketStatus,
  { name, bucket }: { name: string; bucket: FoundBucket | undefined },
  isReclaimed: boolean,
  context: Context,
): Promise<Reading[]> {
  const readings: Reading[] = [];
  for (const setting of SETTINGS.filter((candidate) => matters(candidate, desired, status, isReclaimed))) {
    const { value, failure: isUnusable } = desired.settings.get(setting.name) ?? {};
    try {
      const access = accessTo(setting, context);
      const shown = bucket && (await access?.read(name, bucket));
      const actual = shown !== undefined && access?.withoutDefaults ? access.withoutDefaults(shown, value) : shown;
      const mayWrite = value !== undefined && !isUnusable && !desired.only;
      readings.push({
        setting,
        actual,
        idle: mayWrite && bucket && access ? await whyNotAsSet(access, name, actual) : undefined,
        waits: mayWrite ? await waitsOf(setting, value, actual, name, context) : undefined,
      });
    } catch (error) {
      const failure = asFailure(error);
      if (failure.details.retryAfterMs !== undefined) throw failure;
      if (failure.details.code !== NO_READER)
        readings.push({ setting, failure: failure.with({ holdsUp: setting.fields[0] }) });
      else if (isInPlay(setting, desired, status) && !isUnusable && !desired.only)
        readings.push({ setting, isBlind: true });
    }
  }
  return readings;
}
