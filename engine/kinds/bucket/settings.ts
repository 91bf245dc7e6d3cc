import equal from 'fast-deep-equal';
import type { BucketStatus } from '../../../schemas/bucket.ts';
import type { JsonObject } from '../../../schemas/json.ts';
import { formatBytes } from '../../../schemas/quantity.ts';
import type { BucketSettings, Setting, SettingAccess, SettingsApi } from '../../../backends/backend.ts';
import { ANONYMOUS_LEVELS, anonymousPolicy, type AnonymousLevel } from '../../../s3-documents/anonymous.ts';
import { canonicalPolicy } from '../../../s3-documents/policy.ts';
import type { Action } from '../../reconciler.ts';
import type { DesiredBucket } from './desired.ts';
import { riskOf } from './risks.ts';

/** The order of writing: access first, so that nothing can hold up closing it, and encryption before objects move. */
export const SETTINGS: Setting[] = ['policy', 'versioning', 'retention', 'encryption', 'quota', 'tags', 'lifecycle'];

export type SettingValues = Partial<BucketSettings>;

const TAG = 'tags.';

export function settingOf(managed: string): string {
  return managed.startsWith(TAG) ? 'tags' : managed;
}

/** The settings that are ours to look after: those declared, and those that we applied earlier. */
export function settingsInPlay({ settings, frozen }: DesiredBucket, { managed = [] }: BucketStatus): Setting[] {
  if (frozen) return frozen.makePrivate && managed.includes('policy') ? ['policy'] : [];
  return SETTINGS.filter((setting) => setting in settings || managed.some((entry) => settingOf(entry) === setting));
}

export async function readSettings(api: SettingsApi, bucket: string, settings: Setting[]): Promise<SettingValues> {
  const values: Record<string, unknown> = {};
  for (const setting of settings) values[setting] = await api[setting]?.read(bucket);
  return values;
}

export function anonymousLevelOf(policy: JsonObject, bucket: string): AnonymousLevel | undefined {
  const canonical = canonicalPolicy(policy);
  return ANONYMOUS_LEVELS.find((level) => equal(canonical, canonicalPolicy(anonymousPolicy(level, bucket))));
}

function wantedValues(
  { settings }: DesiredBucket,
  bucket: string,
  actual: SettingValues,
  managed: string[],
): SettingValues {
  const others = Object.entries(actual.tags ?? {}).filter(([key]) => !managed.includes(TAG + key));
  const tags = { ...Object.fromEntries(others), ...settings.tags };
  const policy = typeof settings.policy === 'string' ? anonymousPolicy(settings.policy, bucket) : settings.policy;
  return { ...settings, policy, tags: Object.keys(tags).length > 0 ? tags : undefined };
}

/** A setting as a spec would write it. Two values mean the same if they show the same. */
function shown(setting: Setting, { policy, quota, versioning, ...others }: SettingValues, bucket: string): unknown {
  if (setting === 'policy') return policy ? (anonymousLevelOf(policy, bucket) ?? canonicalPolicy(policy)) : 'Private';
  if (setting === 'versioning') return versioning ?? false;
  return setting === 'quota' ? quota && formatBytes(quota) : others[setting];
}

function fieldOf(setting: Setting, after: unknown): string {
  if (setting === 'policy') return typeof after === 'string' ? 'anonymous' : 'policy';
  return setting === 'retention' ? 'objectLockConfiguration' : setting;
}

export interface SettingsPlan {
  actions: (Action<BucketStatus> & { setting: Setting })[];
  /** For each setting that is as it should be, what `status.managed` should say of it. */
  settled: Map<string, string[]>;
}

export function planSettings(
  desired: DesiredBucket,
  bucket: string,
  actual: SettingValues,
  status: BucketStatus,
): SettingsPlan {
  const wanted = wantedValues(desired, bucket, actual, status.managed ?? []);
  const plan: SettingsPlan = { actions: [], settled: new Map() };
  for (const setting of settingsInPlay(desired, status)) {
    const [had, value] = [actual[setting], wanted[setting]];
    const manages =
      setting === 'tags'
        ? Object.keys(desired.settings.tags ?? {}).map((key) => TAG + key)
        : value === undefined
          ? []
          : [setting];
    const [before, after] = [shown(setting, actual, bucket), shown(setting, wanted, bucket)];
    if (equal(before, after)) {
      plan.settled.set(setting, manages);
      continue;
    }
    plan.actions.push({
      setting,
      verb: value === undefined ? 'delete' : had === undefined ? 'create' : 'update',
      field: fieldOf(setting, after),
      before,
      after,
      risk: riskOf(setting, had, value),
      droppable: value !== undefined,
      manages,
      run: async ({ backend }) =>
        (backend.settings[setting] as SettingAccess<unknown> | undefined)?.write(bucket, value),
    });
  }
  return plan;
}
