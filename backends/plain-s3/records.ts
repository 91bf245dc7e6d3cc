import { asFailure } from '../../failures/failure.ts';
import type { RecordApi, SealApi } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import { HEARTBEAT, s3Records } from '../s3/records.ts';
import type { Account } from './account.ts';
import { isLacking, unlessLacking } from './errors.ts';
import { comesToHold } from '../../concurrency/comes-to-hold.ts';
import { RESERVED_TAG_PREFIX } from '../../schemas/fields.ts';
import { RECORDS_BUCKET } from '../own-buckets.ts';
import { readTags, writeTags } from '../s3/settings/tags.ts';
import { SETTING_SHOWS_MS } from './late.ts';

export function plainRecords(client: ApiClient, account: Account): RecordApi {
  const asRoot = (): Promise<object> => Promise.resolve({});
  const records = s3Records(client, { forReading: asRoot, forWriting: asRoot });
  const toWrite = async (reserved: string, mayBeFirst: boolean): Promise<string> =>
    (mayBeFirst ? undefined : await account.findOwn(reserved)) ?? account.makeOwn(reserved);
  async function ifThere<T>(reserved: string, work: (bucket: string) => Promise<T>): Promise<T | undefined> {
    const bucket = await account.findOwn(reserved);
    return bucket === undefined ? undefined : work(bucket);
  }
  let comparesAndSwaps = true;
  return {
    read: (reserved, key) => ifThere(reserved, (bucket) => records.read(bucket, key)),
    list: async (reserved, prefix) => (await ifThere(reserved, (bucket) => records.list(bucket, prefix))) ?? [],
    get: (reserved, key) => ifThere(reserved, (bucket) => records.get(bucket, key)),
    remove: (reserved, key) => ifThere(reserved, (bucket) => records.remove(bucket, key)),
    put: async (reserved, key, text, mayBeFirst) => records.put(await toWrite(reserved, mayBeFirst), key, text, false),
    async write(reserved, text, replaces, lastCheck, key = HEARTBEAT) {
      const bucket = await toWrite(reserved, !replaces);
      try {
        if (comparesAndSwaps) return await records.write(bucket, text, replaces, lastCheck, key);
      } catch (error) {
        const failure = asFailure(error);
        // Some servers lack conditional writes, and some answer 412 though the record has not changed.
        const isFalseConflict =
          failure.details.httpStatus === 412 && (await records.read(bucket, key))?.text === replaces?.text;
        if (!isLacking(failure) && !isFalseConflict) throw error;
        comparesAndSwaps = false;
      }
      lastCheck?.();
      await records.put(bucket, key, text, false);
      return undefined;
    },
  };
}

/** A stored format. */
const SEAL_TAG = `${RESERVED_TAG_PREFIX}seal`;

/** One tag of the records' bucket serves for every name, because a bucket's tags can only be replaced all at once. */
export function plainSeals(client: ApiClient, account: Account): SealApi {
  async function read(): Promise<string | undefined> {
    const bucket = await account.findOwn(RECORDS_BUCKET);
    if (!bucket) return undefined;
    const tags = await unlessLacking(readTags(client, bucket));
    return tags ? tags[SEAL_TAG] : '';
  }
  return {
    rights: 's3:GetBucketTagging and s3:PutBucketTagging there',
    isShared: true,
    read,
    async write(_name, value) {
      const bucket = await account.makeOwn(RECORDS_BUCKET);
      await writeTags(client, bucket, { ...(await readTags(client, bucket)), [SEAL_TAG]: value });
      await comesToHold(async () => (await read()) !== undefined, SETTING_SHOWS_MS);
    },
  };
}
