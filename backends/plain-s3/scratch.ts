// Buckets that are made to try something, and deleted again.
import { randomBytes } from 'node:crypto';
import { asFailure } from '../../failures/failure.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import type { SettingsApi } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import { reservedNameOf, uniqueNameOf } from '../own-buckets.ts';
import { creationOf, namesIn } from '../s3/bucket-list.ts';
import { bucketExists, deleteBucket } from '../s3/buckets.ts';
import type { Account } from './account.ts';
import { plainObjects } from './objects.ts';

export interface BareServer {
  client: ApiClient;
  /** A client that sends no key. */
  unsigned: ApiClient;
  account: Account;
}

export interface PlainServer extends BareServer {
  settings: SettingsApi;
}

/** The names that one trial may use. */
export interface Scratch {
  user: string;
  own: string;
  other: string;
}

const TRIAL = `${RESERVED_NAME_PREFIX}trial.`;
/** A trial's bucket that is older than this was left by a trial that was cut off. */
const LONGEST_TRIAL_MS = 3_600_000;

const scratchOf = (id: string): Scratch => ({
  user: TRIAL + id,
  own: uniqueNameOf(`${TRIAL}own`, id),
  other: uniqueNameOf(`${TRIAL}other`, id),
});

async function removeWithObjects(client: ApiClient, bucket: string): Promise<void> {
  if (!(await bucketExists(client, bucket))) return;
  const objects = plainObjects(client, bucket, await client.connection.rootKeys());
  const folders = new Set<string>();
  // Some servers list `a/b` only once the object `a` is gone.
  for (let round = 0; round < 2; round++) {
    for await (const object of objects.listVersions()) {
      await objects.remove(object);
      // No trial goes more than one folder deep.
      if (object.key.includes('/')) folders.add(object.key.replace(/\/.*/s, '/'));
    }
  }
  // Some servers leave folders out of their versions.
  for await (const object of objects.list()) await objects.remove(object);
  try {
    await deleteBucket(client, bucket);
  } catch (error) {
    if (asFailure(error).reason !== 'InUse') throw error;
    // SeaweedFS counts a folder that has been emptied.
    for (const key of folders) await objects.remove({ key, id: 'null' });
    await deleteBucket(client, bucket);
  }
}

/**
 * Afterwards it deletes the buckets, those of earlier trials too. `own` is made first and goes last, since a trial's other
 * buckets are found by it.
 */
export async function withScratch<T>(
  { client, account }: BareServer,
  trial: (scratch: Scratch) => Promise<T>,
  removeUser?: (user: string) => Promise<void>,
): Promise<T> {
  const list = await account.listings.recent();
  const isOld = (name: string): boolean => Date.now() - Number(creationOf(list, name)) > LONGEST_TRIAL_MS;
  const cutOff = namesIn(list).filter((name) => reservedNameOf(name) === `${TRIAL}own` && isOld(name));
  const scratch = scratchOf(randomBytes(6).toString('hex'));
  async function clear({ user, own, other }: Scratch): Promise<void> {
    await removeUser?.(user);
    for (const name of [other, own]) await removeWithObjects(client, name);
  }
  try {
    return await trial(scratch);
  } finally {
    for (const one of [scratch, ...cutOff.map((name) => scratchOf(name.slice(-12)))])
      await clear(one).catch(() => undefined);
  }
}
