import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import type { Keys } from '../backend.ts';
import { keysOf, type GarageAdmin, type GarageBucket } from './admin.ts';

const WORKER_KEY = `${RESERVED_NAME_PREFIX}worker`;

/** `owner` can remove a bucket's mark, so only the worker's key ever gets it, and only where CORS needs it. */
export type Right = 'read' | 'owner';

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

  /** Any key that already has the right, ours first, so that looking never writes. */
  async forReading(bucket: GarageBucket, right: Right): Promise<Keys | undefined> {
    const readers = bucket.keys
      .filter((key) => key.permissions[right])
      .sort((a, b) => Number(b.name === WORKER_KEY) - Number(a.name === WORKER_KEY));
    for (const { accessKeyId } of readers) {
      const key = await this.#admin.findKey(accessKeyId);
      if (key && !key.expired) return keysOf(key);
    }
    return undefined;
  }

  async forWriting(bucket: GarageBucket, right: Right = 'read'): Promise<Keys> {
    const grant = bucket.keys.find(
      ({ name, permissions }) => name === WORKER_KEY && permissions[right] && permissions.write,
    );
    const granted = grant && (await this.#admin.findKey(grant.accessKeyId));
    if (granted) return keysOf(granted);
    const keys = await this.#workerKey.recent();
    const permissions = { read: true, write: true, owner: right === 'owner' };
    await this.#admin.post('AllowBucketKey', {}, { bucketId: bucket.id, accessKeyId: keys.accessKey, permissions });
    return keys;
  }
}
