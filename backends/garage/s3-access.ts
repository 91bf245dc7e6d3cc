import pLimit from 'p-limit';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { asFailure } from '../../failures/failure.ts';
import type { Keys } from '../contract/backend.ts';
import { keysOf, type GarageAdmin, type GarageKey, type GarageBucket, type GarageGrant } from './admin.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';
import { WORKER_KEY } from '../contract/keyring.ts';

/** Garage loads all of a key's grants for each request that it signs, and sends them all with its secret. */
const BUCKETS_PER_KEY = 1000;
/** A key that was read is reused for long, since Garage never changes a key's secret. */
const REUSE_MS = 600_000;

interface WorkerKey {
  keys: Keys;
  expired: boolean;
  buckets: number;
}

const summaryOf = (key: GarageKey): WorkerKey => ({
  keys: keysOf(key),
  expired: key.expired,
  buckets: key.buckets.length,
});

/** `owner` can remove a bucket's mark, so only the worker's key ever gets it, and only where lifecycle or CORS rules need it. */
export type Right = 'read' | 'owner';

const isWorkers = ({ name }: GarageGrant): boolean => name === WORKER_KEY;

/** Garage's admin token opens no bucket, so S3 calls need a key with a grant. The worker makes its own, all of one name. */
export class S3Access {
  readonly #admin: GarageAdmin;
  /** The worker's keys, by access key. */
  readonly #reads = new Map<string, SharedRead<WorkerKey | undefined>>();
  readonly #choosing = pLimit(1);
  /** The key that gets new grants. */
  #filling: WorkerKey | undefined;

  constructor(admin: GarageAdmin) {
    this.#admin = admin;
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
    return (await this.#firstUsable(grants)) ?? this.#allow(bucket.id, permissions);
  }

  /** Forgets a key that the server refused: it may have been given an expiry since it was read. */
  refused({ accessKey }: Keys): void {
    this.#reads.delete(accessKey);
    if (this.#filling?.keys.accessKey === accessKey) this.#filling = undefined;
  }

  async #firstUsable(grants: GarageGrant[]): Promise<Keys | undefined> {
    for (const { accessKeyId } of grants) {
      const key = await this.#usable(accessKeyId);
      if (key) return key.keys;
    }
    return undefined;
  }

  /** Gives one of the worker's keys rights on a bucket. */
  async #allow(bucketId: string, permissions: object, isRetry = false): Promise<Keys> {
    const keys = await this.#choosing(() => this.#withRoom());
    try {
      await this.#admin.post('AllowBucketKey', {}, { bucketId, accessKeyId: keys.accessKey, permissions });
      return keys;
    } catch (error) {
      this.refused(keys);
      if (isRetry || asFailure(error).details.code !== 'NoSuchAccessKey') throw error;
      return this.#allow(bucketId, permissions, true);
    }
  }

  /** Undefined if the key is gone or has expired. */
  async #usable(id: string): Promise<WorkerKey | undefined> {
    const read = (): Promise<WorkerKey | undefined> => this.#admin.findKey(id).then((key) => key && summaryOf(key));
    const key = await getOrAdd(this.#reads, id, () => new SharedRead(read, REUSE_MS)).recent();
    if (key && !key.expired) return key;
    this.#reads.delete(id);
    return undefined;
  }

  async #withRoom(): Promise<Keys> {
    if (!this.#filling || this.#filling.buckets >= BUCKETS_PER_KEY) this.#filling = await this.#findOrCreate();
    this.#filling.buckets++;
    return this.#filling.keys;
  }

  /** Garage may cut its list of keys short. Then one key more than needed is made, which does no harm. */
  async #findOrCreate(): Promise<WorkerKey> {
    const listed = (await this.#admin.firstKeys()).filter(({ name }) => name === WORKER_KEY).map(({ id }) => id);
    for (const id of new Set([...this.#reads.keys(), ...listed])) {
      const key = await this.#usable(id);
      if (key && key.buckets < BUCKETS_PER_KEY) return key;
    }
    const created = await this.#admin.createKey(WORKER_KEY);
    return (await this.#usable(created.accessKeyId)) ?? summaryOf(created);
  }
}
