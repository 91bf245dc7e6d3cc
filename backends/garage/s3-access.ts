import type { Keys } from '../contract/backend.ts';
import { keysOf, type GarageAdmin, type GarageBucket, type GarageGrant } from './admin.ts';
import { WORKER_KEY, WorkerKeys } from './worker-keys.ts';

/** `owner` can remove a bucket's mark, so only the worker's key ever gets it, and only where lifecycle or CORS rules need it. */
export type Right = 'read' | 'owner';

const isWorkers = ({ name }: GarageGrant): boolean => name === WORKER_KEY;

/** Garage's admin token opens no bucket, so S3 calls need a key with a grant. */
export class S3Access {
  readonly #admin: GarageAdmin;
  readonly #workerKeys: WorkerKeys;

  constructor(admin: GarageAdmin) {
    this.#admin = admin;
    this.#workerKeys = new WorkerKeys(admin);
  }

  /** Any key that already has the rights, ours first, so that reading never needs a write. */
  async forReading(bucket: GarageBucket, ...rights: Right[]): Promise<Keys | undefined> {
    const readers = bucket.keys.filter((key) => rights.every((right) => key.permissions[right]));
    const ours = await this.#firstUsable(readers.filter(isWorkers));
    if (ours) return ours;
    for (const { accessKeyId } of readers.filter((grant) => !isWorkers(grant))) {
      const key = await this.#admin.findKey(accessKeyId);
      if (key && !key.expired) return keysOf(key);
    }
    return undefined;
  }

  async forWriting(bucket: GarageBucket, right: Right = 'read'): Promise<Keys> {
    const grants = bucket.keys.filter(
      (grant) => isWorkers(grant) && grant.permissions[right] && grant.permissions.write,
    );
    const permissions = { read: true, write: true, owner: right === 'owner' };
    return (await this.#firstUsable(grants)) ?? this.#workerKeys.allow(bucket.id, permissions);
  }

  /** Forgets a key that the server refused: it may have been given an expiry since it was read. */
  refused({ accessKey }: Keys): void {
    this.#workerKeys.forget(accessKey);
  }

  async #firstUsable(grants: GarageGrant[]): Promise<Keys | undefined> {
    for (const { accessKeyId } of grants) {
      const keys = await this.#workerKeys.find(accessKeyId);
      if (keys) return keys;
    }
    return undefined;
  }
}
