import { type Backend, type Setting, type SettingAccess, NO_READER } from '../../backends/contract/backend.ts';
import { comesToHold } from '../../concurrency/comes-to-hold.ts';
import { stableJson } from '../../schemas/values/json.ts';
import { UserError } from '../../failures/user-error.ts';
import { AFTER_THE_COPY } from '../configuration/buckets.ts';
import type { BucketRecord } from '../state/folder.ts';
import { unlessCode } from '../../failures/overlook.ts';

// The settings that a bucket at the destination does without while objects are copied into it.

/** How long a setting may take to show: on a server of one's own, and on a hosted service. */
const [SHOWS_MS, SHOWS_LATE_MS] = [5000, 180_000];

const accessTo = ({ settings }: Backend, setting: Setting): SettingAccess<unknown> | undefined => settings[setting];

/** Undefined where it is not set, and where no key may read it yet, as on a bucket that was just made. */
export function readSetting(access: SettingAccess<unknown>, bucket: string): Promise<unknown> {
  return access.read(bucket).catch(unlessCode(NO_READER));
}

/** Saves each setting in `record`, and then takes it off. `sendsHistory` also turns versioning fully on. */
export async function holdSettings(
  destination: Backend,
  bucket: string,
  record: BucketRecord,
  sendsHistory: boolean,
  save: () => void,
): Promise<void> {
  const meanwhile = Object.keys(AFTER_THE_COPY).map((setting): [Setting, object?] => [setting as Setting]);
  for (const [setting, value] of sendsHistory ? [...meanwhile, ['versioning', {}] as const] : meanwhile) {
    const access = accessTo(destination, setting);
    const actual = access && (await readSetting(access, bucket));
    if (!access || JSON.stringify(actual) === JSON.stringify(value)) continue;
    // What no spec can express could not be put back.
    if ((await access.extrasOf?.(bucket, actual))?.length) continue;
    record.held = { [setting]: actual ?? null, ...record.held };
    save();
    await access.write(bucket, value, actual);
  }
}

async function putBack(
  access: SettingAccess<unknown> | undefined,
  bucket: string,
  setting: string,
  value: unknown,
): Promise<void> {
  if (!access) return;
  await (access.rewrite ? access.rewrite(bucket, value) : access.write(bucket, value));
  const isBack = async (): Promise<boolean> =>
    stableJson((await access.read(bucket)) ?? null) === stableJson(value ?? null);
  if (!(await comesToHold(isBack, access.rewrite ? SHOWS_LATE_MS : SHOWS_MS)))
    throw new UserError(
      `bucket ${bucket}: the destination does not show its ${setting} as it was before the copy: run this again`,
    );
}

/** Puts the held settings back, and forgets them only once they have been read back. */
export async function restoreSettings(
  destination: Backend,
  bucket: string,
  record: BucketRecord,
  save: () => void,
): Promise<void> {
  if (!record.held) return;
  if (await destination.buckets.findByName(bucket))
    for (const [setting, value] of Object.entries(record.held))
      await putBack(accessTo(destination, setting as Setting), bucket, setting, value ?? undefined);
  record.held = undefined;
  save();
}
