import type { Capabilities, Feature } from '../../backends/contract/capabilities.ts';
import { featuresOf } from '../../engine/kinds/bucket/settings/lifecycle.ts';
import type { BucketEntry } from '../../schemas/kinds/bucket/bucket.ts';
import { defined } from '../../schemas/values/json.ts';
import type { LifecycleRule } from '../../schemas/kinds/bucket/lifecycle.ts';
import type { Loss, Losses } from '../losses.ts';
import type { SettingField } from '../../engine/kinds/bucket/settings/setting.ts';

/** What each setting needs of the destination. Replication and lifecycle rules are translated apart. */
const NEEDS: Record<
  Exclude<SettingField, 'replication' | 'lifecycle' | 'quota.objects'> | 'objectLock',
  [Feature, Loss]
> = {
  anonymous: ['anonymous access', 'policies'],
  policy: ['bucket policies', 'policies'],
  versioning: ['versioning', 'versions'],
  versioningExclusions: ['versioning exclusions', 'settings'],
  objectLock: ['object lock', 'locks'],
  objectLockConfiguration: ['object lock', 'locks'],
  encryption: ['default encryption', 'encryption'],
  quota: ['quotas', 'settings'],
  tags: ['bucket tags', 'tags'],
  cors: ['CORS rules', 'settings'],
  website: ['websites', 'settings'],
  aliases: ['aliases', 'settings'],
  notifications: ['notifications', 'settings'],
};

const ACTIONS = [
  'expiration',
  'noncurrentVersionExpiration',
  'delMarkerExpiration',
  'abortIncompleteMultipartUpload',
] as const;

/**
 * The rule, with the actions that the destination has. If the destination lacks its filter, the whole rule is
 * lost, since it would otherwise reach more objects.
 */
function translateRule(
  rule: LifecycleRule,
  { supports }: Capabilities,
  lose: (loss: Loss, what: string) => void,
): LifecycleRule[] {
  const { id, status, filter } = rule;
  if (rule.transitions ?? rule.noncurrentVersionTransitions) lose('tiering', `the transitions of rule ${id}`);
  const isSupported = (part: LifecycleRule): boolean => featuresOf(part).every((feature) => supports.includes(feature));
  const kept: LifecycleRule = {};
  for (const action of ACTIONS.filter((name) => rule[name])) {
    if (isSupported({ filter, [action]: rule[action] })) Object.assign(kept, { [action]: rule[action] });
    else lose('settings', `the ${action} of rule ${id}`);
  }
  return Object.keys(kept).length > 0 ? [defined({ id, status, filter, ...kept })] : [];
}

function translateQuota(
  quota: BucketEntry['quota'],
  { supports }: Capabilities,
  lose: (loss: Loss, what: string) => void,
): BucketEntry['quota'] {
  if (quota?.objects === undefined || supports.includes('quotas on objects')) return quota;
  lose('settings', 'its quota on the number of objects');
  return quota.size === undefined ? undefined : { size: quota.size };
}

/** `targets`: the event targets that move. */
export function translateBucket(
  source: BucketEntry,
  capabilities: Capabilities,
  targets: string[],
  losses: Losses,
): BucketEntry {
  const lose = (loss: Loss, what: string): void => losses.add(loss, `bucket ${source.name}: ${what}`);
  const { replication, lifecycle, ...entry } = source;
  for (const [field, [feature, loss]] of Object.entries(NEEDS) as [keyof typeof entry, [Feature, Loss]][]) {
    if (entry[field] === undefined || capabilities.supports.includes(feature)) continue;
    if (entry[field] !== false && entry[field] !== 'Private') lose(loss, `its ${field}`);
    delete entry[field];
  }
  entry.quota = translateQuota(entry.quota, capabilities, lose);
  if (replication) lose('settings', 'its replication, whose keys no server gives');
  if (entry.encryption?.kmsKeyId) {
    lose('encryption', `its KMS key ${entry.encryption.kmsKeyId}: the destination's default key is used`);
    entry.encryption = { type: 'SSE-S3' };
  }
  for (const { target } of entry.notifications ?? [])
    if (!targets.includes(target)) lose('settings', `its notifications to ${target}`);
  const notifications = entry.notifications?.filter(({ target }) => targets.includes(target));
  const rules = lifecycle?.rules?.flatMap((rule) => translateRule(rule, capabilities, lose));
  return defined({
    ...entry,
    notifications: notifications?.length ? notifications : undefined,
    lifecycle: rules && { rules },
  });
}

/**
 * Settings that would delete, refuse, lock or announce the copies, and so go on afterwards. Each has its field
 * in a Bucket.
 */
export const AFTER_THE_COPY = {
  lifecycle: 'lifecycle',
  quota: 'quota',
  objectQuota: 'quota',
  retention: 'objectLockConfiguration',
  notifications: 'notifications',
} as const;
