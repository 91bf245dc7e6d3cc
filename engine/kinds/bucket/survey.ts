import pLimit from 'p-limit';
import { NO_READER, type FoundBucket } from '../../../backends/contract/backend.ts';
import { asFailure } from '../../../failures/failure.ts';
import { BucketEntry } from '../../../schemas/kinds/bucket/bucket.ts';
import { defined } from '../../../schemas/values/json.ts';
import { validate } from '../../../schemas/validation/validate.ts';
import { theirs, type Survey } from '../../store/survey.ts';
import { accessTo } from './observe-settings.ts';
import { SETTINGS } from './settings/all.ts';
import type { BucketSetting } from './settings/setting.ts';
import { unlessEmpty } from '../../../schemas/values/lists.ts';
import type { Feature } from '../../../backends/contract/capabilities.ts';
import { PINNABLE } from '../../../schemas/kinds/bucket/pinned.ts';

/** A setting that cannot be read or written as a spec is named, and costs the bucket nothing else. It then has no fields. */
async function fieldsOf(
  setting: BucketSetting,
  entry: BucketEntry,
  found: FoundBucket,
  survey: Survey,
  unexpressed: Set<BucketSetting>,
): Promise<Partial<BucketEntry> | undefined> {
  const { name } = entry;
  const access = accessTo(setting, survey);
  try {
    if (!access) return undefined;
    const value = await access.read(name, found);
    const extras = (await access.extrasOf?.(name, value)) ?? [];
    for (const extra of extras) survey.leaveOut('Bucket', name, extra, false);
    // Such as the rules of site replication.
    if (value === undefined && extras.length > 0) unexpressed.add(setting);
    // An entry must not call a bucket private that something else opens.
    if (value === undefined && (await access.whyWider?.(name, value))) return undefined;
    const fields = setting.toSpec(value, name, survey);
    if (Object.keys(defined(fields)).length === 0 || validate(BucketEntry, defined(entry)).length > 0) return fields;
    return survey.entry('Bucket', { ...entry, ...fields }, setting.fields[0])[0] ? fields : undefined;
  } catch (error) {
    if (asFailure(error).details.code !== NO_READER) throw error;
    survey.leaveOut('Bucket', name, `any ${setting.fields[0]} rules, which no key is allowed to read`, false);
    return undefined;
  }
}

/** Pins the settings, so that whatever is added by hand is drift. `read`: the fields whose settings the entry has in full. */
function withPins(entry: BucketEntry, read: string[], { backend }: Survey): BucketEntry {
  const has = (feature: Feature): boolean => backend.capabilities.supports.includes(feature);
  const canBeSet: Partial<Record<string, boolean>> = {
    objectLockConfiguration: entry.objectLock === true,
    versioningExclusions: entry.versioning === true && !entry.objectLock && has('versioning exclusions'),
  };
  const pinned = PINNABLE.filter((field) => read.includes(field) && (canBeSet[field] ?? true));
  return { ...entry, pinned: unlessEmpty(pinned) };
}

export async function surveyBucket(name: string, survey: Survey): Promise<object[]> {
  const { buckets } = survey.backend;
  const found = await buckets.findByName(name);
  if (!found || (found.marks.length > 0 && !survey.takesOwned)) {
    const why = found ? `a cluster already owns it (${found.marks.join(', ')})` : 'it has no global name';
    survey.leaveOut('Bucket', name, why);
    return [];
  }
  if (found.marks[0]) survey.marks.set(name, found.marks[0]);
  const entry: BucketEntry = { name, objectLock: (await buckets.hasObjectLock(name)) || undefined };
  const [read, unexpressed] = [[] as string[], new Set<BucketSetting>()];
  for (const setting of SETTINGS) {
    const fields = await fieldsOf(setting, entry, found, survey, unexpressed);
    Object.assign(entry, fields, fields?.quota && { quota: { ...entry.quota, ...fields.quota } });
    if (fields && !unexpressed.has(setting)) read.push(...setting.fields);
  }
  return survey.entry('Bucket', survey.pins ? withPins(entry, read, survey) : entry);
}

export async function surveyBuckets(survey: Survey): Promise<object[]> {
  const names = theirs((await survey.backend.buckets.list()).map((name) => [name, name]));
  const unlessShut = (name: string): Promise<object[]> =>
    surveyBucket(name, survey).catch((error: unknown) => {
      const { reason } = asFailure(error);
      // An account's list has the buckets of all its regions, and those that the key may not use.
      if (!survey.backend.capabilities.isGeneric || (reason !== 'WrongRegion' && reason !== 'AccessDenied'))
        throw error;
      survey.leaveOut('Bucket', name, reason === 'WrongRegion' ? 'it is in another region' : asFailure(error).message);
      return [];
    });
  return (await pLimit(survey.parallelism).map(names, ([name]) => unlessShut(name))).flat();
}
