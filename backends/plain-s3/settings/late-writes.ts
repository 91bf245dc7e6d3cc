// A hosted service can show a setting as it was for minutes after a write, or as old and new in turn.
import { isDeepStrictEqual as equal } from 'node:util';
import { comesToHold } from '../../../concurrency/comes-to-hold.ts';
import { transient } from '../../../failures/failure.ts';
import type { SettingAccess } from '../../contract/backend.ts';
import { SETTING_SHOWS_MS } from '../late.ts';

/** A write counts as dropped by the server only once it has shown no effect for this long. */
export const LATEST_MS = 180_000;

/** The code of a write that the server took, and does not show yet. */
export const NOT_SHOWN_YET = 'NotShownYet';

interface Write<T> {
  before: T | undefined;
  value: T | undefined;
  sentAt: number;
  hasShown: boolean;
}

/**
 * A write resolves once a read shows some change, and is a transient failure while that may still come. Whether all of
 * it was kept is for the caller's own read to say. `wavers`: a read may show the old value again after the new one.
 */
export function awaitingWrites<T>(
  title: string,
  access: SettingAccess<T>,
  wavers = false,
): SettingAccess<T> & { forget(bucket: string): void } {
  /** The latest write to each bucket. */
  const writes = new Map<string, Write<T>>();

  async function readOnce(bucket: string): Promise<T | undefined> {
    const write = writes.get(bucket);
    const found = await access.read(bucket);
    if (write && !equal(found, write.before)) write.hasShown = true;
    return found;
  }
  async function readUntilOtherThan(bucket: string, old: T | undefined): Promise<T | undefined> {
    let found: T | undefined;
    await comesToHold(async () => !equal((found = await access.read(bucket)), old), SETTING_SHOWS_MS);
    return found;
  }
  const isRecent = ({ sentAt }: Write<T>): boolean => performance.now() - sentAt < LATEST_MS;

  return {
    ...access,
    forget: (bucket) => void writes.delete(bucket),
    async read(bucket) {
      const write = writes.get(bucket);
      if (!wavers || !write?.hasShown || !isRecent(write)) return readOnce(bucket);
      const found = await readUntilOtherThan(bucket, write.before);
      // Someone has put the earlier value back.
      if (equal(found, write.before)) writes.delete(bucket);
      return found;
    },
    async write(bucket, value, seen) {
      const before = await readOnce(bucket);
      const earlier = writes.get(bucket);
      const isRepeat = earlier !== undefined && equal(earlier.value, value);
      // While an earlier write of another value has yet to show, a read that equals `value` may be out of date.
      const isOvertaking = earlier !== undefined && !isRepeat && !earlier.hasShown && isRecent(earlier);
      if (equal(before, value) && !isOvertaking) return;
      await access.write(bucket, value, seen);
      if (isOvertaking && equal(before, value)) return void writes.delete(bucket);
      // This value was written before, and the server kept only a part of it. No further change will show.
      if (isRepeat && isRecent(earlier) && !equal(before, earlier.before)) return;

      const write =
        isRepeat && !earlier.hasShown ? earlier : { before, value, sentAt: performance.now(), hasShown: false };
      writes.set(bucket, write);
      write.hasShown = !equal(await readUntilOtherThan(bucket, before), before);
      if (write.hasShown || !isRecent(write)) return;
      const message = `the server accepted the change to ${title}, and does not show it yet`;
      throw transient('Progressing', message).with({ code: NOT_SHOWN_YET });
    },
  };
}
