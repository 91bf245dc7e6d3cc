import equal from 'fast-deep-equal';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import type { BucketKeyApi, Keys } from '../backend.ts';
import { isBucketId, keysOf, type GarageAdmin, type GarageBucket, type GarageGrant } from './admin.ts';

const WORKER_KEY = `${RESERVED_NAME_PREFIX}worker`;

/** A stored format. */
const keyName = (bucket: { id: string }): string => `${RESERVED_NAME_PREFIX}k.${bucket.id.slice(0, 32)}`;
const issuedFor = (bucket: GarageBucket): GarageGrant[] => bucket.keys.filter((key) => key.name === keyName(bucket));

export function garageBucketKeys(admin: GarageAdmin): BucketKeyApi {
  // By name and not by grant, to find a key that a crash left without one.
  const revoke = async (bucket: { id: string }): Promise<void> => {
    for (const id of await admin.keysNamed(keyName(bucket)))
      await admin.post('DeleteKey', { id }, undefined, 'NoSuchAccessKey');
  };
  return {
    async isCurrent(name, keys) {
      const [grant, ...others] = issuedFor(await admin.bucket(name));
      const exact = others.length === 0 && equal(grant?.permissions, { read: true, write: true, owner: false });
      const key = exact && grant?.accessKeyId === keys.accessKey ? await admin.findKey(keys.accessKey) : undefined;
      return key !== undefined && !key.expired && key.buckets.length === 1 && key.secretAccessKey === keys.secretKey;
    },
    anyIssued: async (name) => issuedFor(await admin.bucket(name)).length > 0,
    async issue(name) {
      const bucket = await admin.bucket(name);
      await revoke(bucket);
      const key = await admin.createKey(keyName(bucket));
      await admin.allow(bucket.id, key.accessKeyId);
      return keysOf(key);
    },
    async revoke(idOrName) {
      const bucket = isBucketId(idOrName) ? { id: idOrName } : await admin.findBucket({ globalAlias: idOrName });
      if (bucket) await revoke(bucket);
    },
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
