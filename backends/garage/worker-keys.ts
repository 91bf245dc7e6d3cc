import pLimit from 'p-limit';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { asFailure } from '../../failures/failure.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import type { Keys } from '../contract/backend.ts';
import { keysOf, type GarageAdmin, type GarageKey } from './admin.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

/** A stored format. */
export const WORKER_KEY = `${RESERVED_NAME_PREFIX}worker`;
/** Garage loads all of a key's grants for each request that it signs, and sends them all with its secret. */
const BUCKETS_PER_KEY = 1000;
/** Garage never changes a key's secret. */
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

/** The worker's own S3 keys, which all have one name. */
export class WorkerKeys {
  readonly #admin: GarageAdmin;
  readonly #reads = new Map<string, SharedRead<WorkerKey | undefined>>();
  readonly #choosing = pLimit(1);
  /** The key that gets new grants. */
  #filling: WorkerKey | undefined;

  constructor(admin: GarageAdmin) {
    this.#admin = admin;
  }

  /** Undefined if it is gone or has expired. */
  async find(id: string): Promise<Keys | undefined> {
    return (await this.#usable(id))?.keys;
  }

  /** For a key that the server has refused. */
  forget(id: string): void {
    this.#reads.delete(id);
    if (this.#filling?.keys.accessKey === id) this.#filling = undefined;
  }

  /** Gives one of the worker's keys rights on a bucket. */
  async allow(bucketId: string, permissions: object, isRetry = false): Promise<Keys> {
    const keys = await this.#choosing(() => this.#withRoom());
    try {
      await this.#admin.post('AllowBucketKey', {}, { bucketId, accessKeyId: keys.accessKey, permissions });
      return keys;
    } catch (error) {
      this.forget(keys.accessKey);
      if (isRetry || asFailure(error).details.code !== 'NoSuchAccessKey') throw error;
      return this.allow(bucketId, permissions, true);
    }
  }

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

  /** The list may be cut, and then one key more than needed is made, which does no harm. */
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
