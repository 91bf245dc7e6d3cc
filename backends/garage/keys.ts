import equal from 'fast-deep-equal';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import type { BucketKeyApi, Keys } from '../backend.ts';
import { isBucketId, keysOf, type GarageAdmin, type GarageBucket } from './admin.ts';

const WORKER_KEY = `${RESERVED_NAME_PREFIX}worker`;

/** A stored format. */
const keyName = (bucket: { id: string }): string => `${RESERVED_NAME_PREFIX}k.${bucket.id.slice(0, 32)}`;
const issuedFor = (bucket: GarageBucket): string[] =>
  bucket.keys.filter((key) => key.name === keyName(bucket)).map((key) => key.accessKeyId);

const OBJECTS_ONLY = { read: true, write: true, owner: false };

export function garageBucketKeys(admin: GarageAdmin): BucketKeyApi {
  const granted = async (id: string): Promise<string[]> => {
    const bucket = isBucketId(id) ? await admin.findBucket({ id }) : undefined;
    return bucket ? issuedFor(bucket) : [];
  };
  // By name too, to find a key that a crash left without a grant.
  const all = async (id: string): Promise<string[]> =>
    isBucketId(id) ? [...new Set([...(await granted(id)), ...(await admin.keysNamed(keyName({ id })))])] : [];
  const remove = async (ids: string[]): Promise<void> => {
    for (const id of ids) await admin.post('DeleteKey', { id }, undefined, 'NoSuchAccessKey');
  };
  return {
    async stateOf(id, { accessKey, secretKey }) {
      const key = /^GK[0-9a-f]{24}$/.test(accessKey) ? await admin.findKey(accessKey) : undefined;
      if (key?.name !== keyName({ id }) || key.expired || key.secretAccessKey !== secretKey) return 'not working';
      const grants = key.buckets.filter(({ permissions }) => Object.values(permissions).includes(true));
      const isExact =
        grants.length === 1 && equal(grants[0]?.permissions, OBJECTS_ONLY) && !key.permissions.createBucket;
      return isExact && equal(await granted(id), [accessKey]) ? 'current' : 'misgranted';
    },
    async repair(id, { accessKey: accessKeyId }) {
      for (const { id: bucketId } of (await admin.findKey(accessKeyId))?.buckets ?? []) {
        const permissions = { read: bucketId !== id, write: bucketId !== id, owner: true };
        await admin.post('DenyBucketKey', {}, { bucketId, accessKeyId, permissions });
      }
      await admin.post('UpdateKey', { id: accessKeyId }, { deny: { createBucket: true } });
      await remove((await granted(id)).filter((other) => other !== accessKeyId));
      await admin.allow(id, accessKeyId);
    },
    async issued(id, thorough) {
      const ids = await (thorough ? all(id) : granted(id));
      return ids.length > 0 ? `key ${ids.join(', ')}` : undefined;
    },
    async issue(name) {
      const bucket = await admin.bucket(name);
      await remove([...new Set([...issuedFor(bucket), ...(await admin.keysNamed(keyName(bucket)))])]);
      const key = await admin.createKey(keyName(bucket));
      await admin.allow(bucket.id, key.accessKeyId);
      return keysOf(key);
    },
    revoke: async (id) => remove(await all(id)),
  };
}

/** Garage's admin token opens no bucket, so S3 calls need a key with a grant. */
export class S3Access {
  readonly #admin: GarageAdmin;
  readonly #workerKey: SharedRead<Keys>;

  constructor(admin: GarageAdmin) {
    this.#admin = admin;
    this.#workerKey = new SharedRead(async () => {
      const [id] = await admin.keysNamed(WORKER_KEY);
      return keysOf((id ? await admin.findKey(id) : undefined) ?? (await admin.createKey(WORKER_KEY)));
    }, 1000);
  }

  /** Any key that may already read the bucket, ours first, so that looking never writes. */
  async forReading(bucket: GarageBucket): Promise<Keys | undefined> {
    const readers = bucket.keys
      .filter((key) => key.permissions.read)
      .sort((a, b) => Number(b.name === WORKER_KEY) - Number(a.name === WORKER_KEY));
    for (const { accessKeyId } of readers) {
      const key = await this.#admin.findKey(accessKeyId);
      if (key && !key.expired) return keysOf(key);
    }
    return undefined;
  }

  async forWriting(bucket: GarageBucket): Promise<Keys> {
    const grant = bucket.keys.find(
      ({ name, permissions }) => name === WORKER_KEY && permissions.read && permissions.write,
    );
    const granted = grant && (await this.#admin.findKey(grant.accessKeyId));
    if (granted) return keysOf(granted);
    const keys = await this.#workerKey.recent();
    await this.#admin.allow(bucket.id, keys.accessKey);
    return keys;
  }
}
