import { asFailure } from '../../failures/failure.ts';
import type { BucketApi, Keys, RecordApi } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import { s3Records } from '../s3/records.ts';
import type { GarageAdmin, GarageBucket } from './admin.ts';
import type { S3Access } from './s3-access.ts';

/** Garage hashes the token for each admin call, which takes 20 ms, and a record is often read, written and read again. */
const KEY_REUSE_MS = 1000;

export function garageRecords(s3: ApiClient, admin: GarageAdmin, access: S3Access, buckets: BucketApi): RecordApi {
  /** By bucket, the key that was last found to have a grant on it. */
  const recent = new Map<string, { as: Keys }>();
  const keyFor = async (name: string, bucket: GarageBucket): Promise<{ as: Keys }> => {
    const key = { as: await access.forWriting(bucket) };
    recent.set(name, key);
    setTimeout(() => recent.delete(name), KEY_REUSE_MS).unref();
    return key;
  };
  const records = s3Records(s3, {
    async forReading(name) {
      if (recent.has(name)) return recent.get(name);
      const bucket = await admin.findBucket({ globalAlias: name });
      return bucket && keyFor(name, bucket);
    },
    async forWriting(name, isFirstWrite) {
      if (!isFirstWrite) return recent.get(name) ?? keyFor(name, await admin.bucket(name));
      const found = await admin.findBucket({ globalAlias: name });
      if (!found) await buckets.create({ name });
      return keyFor(name, found ?? (await admin.bucket(name)));
    },
  });
  /** Someone may have deleted the key, or its grant, since it was found. A refused request has changed nothing. */
  const orWithNewKey = <T>(name: string, call: () => Promise<T>): Promise<T> =>
    call().catch((error: unknown) => {
      if (asFailure(error).details.httpStatus !== 403) throw error;
      recent.delete(name);
      return call();
    });
  return {
    list: (name, ...rest) => orWithNewKey(name, () => records.list(name, ...rest)),
    get: (name, ...rest) => orWithNewKey(name, () => records.get(name, ...rest)),
    put: (name, ...rest) => orWithNewKey(name, () => records.put(name, ...rest)),
    remove: (name, ...rest) => orWithNewKey(name, () => records.remove(name, ...rest)),
    read: (name, ...rest) => orWithNewKey(name, () => records.read(name, ...rest)),
    write: (name, ...rest) => orWithNewKey(name, () => records.write(name, ...rest)),
  };
}
