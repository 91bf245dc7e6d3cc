// A stored format: `buckets/<the store's namespace>/<its name>/<a team's namespace>/<its Bucket>/<the bucket>`, empty.
import type { Backend } from '../../../backends/contract/backend.ts';
import type { Bucket } from '../../../schemas/kinds/bucket/bucket.ts';
import type { Item } from '../../../schemas/kinds/items.ts';
import { defined } from '../../../schemas/values/json.ts';
import { isInStoreNamespace } from '../../../schemas/kinds/definitions.ts';
import type { RetainedBucket } from '../../../schemas/kinds/object-store/object-store.ts';
import { keyOf, objectKey } from '../../../schemas/resource.ts';
import { countsAgainst } from '../../tenancy/allotment.ts';
import { markStem } from '../../kinds/bucket/naming.ts';
import type { Records } from './handovers.ts';

export interface Retained extends RetainedBucket {
  /** The name of the Bucket that takes it back, if the bucket bears a mark. */
  markedFor?: string;
}

/** The cluster and the server, as far as it takes to tell which buckets are retained. */
export interface BucketLookup {
  backend: Backend;
  /** Of any store. */
  bucketNamed(key: string): Bucket | undefined;
  /** Whether a Bucket has that bucket, as after a handover. */
  isOwned(bucket: string): boolean;
}

/** Past this many, one list of the server's buckets costs less than a look at each. */
const FEW = 10;

function recordOf(item: Item): string | undefined {
  if (item.kind !== 'Bucket' || isInStoreNamespace(item)) return undefined;
  const { bucketName, owned } = item.status ?? {};
  return owned && bucketName !== undefined ? `${keyOf(item)}/${bucketName}` : undefined;
}

/**
 * Every bucket that another namespace has made on a store. It is written before the bucket is made, because a team can
 * delete its Bucket without our finalizer, and the bucket must go on counting against the team's limits.
 */
export class TeamBuckets {
  readonly #records: Records;
  readonly #store: string;
  readonly #prefix: string;
  #written = new Set<string>();
  /** By record, as of the last count. */
  #known = new Map<string, Retained>();

  constructor(records: Records, storeKey: string) {
    this.#records = records;
    this.#store = storeKey;
    this.#prefix = `buckets/${storeKey}/`;
  }

  async note(item: Item): Promise<void> {
    const record = recordOf(item);
    if (record === undefined || this.#written.has(record)) return;
    await this.#records.put(this.#prefix + record, '');
    this.#written.add(record);
  }

  /** Read afresh. */
  recordsIn(namespace: string): Promise<string[]> {
    return this.#list(`${namespace}/`);
  }

  async retainedAmong(records: string[], lookup: BucketLookup): Promise<Retained[]> {
    const retained: Retained[] = [];
    for (const record of records) {
      const found = this.#isCounted(record, lookup) ? undefined : await this.#lookAt(record, lookup);
      if (found) retained.push(found);
    }
    return retained;
  }

  /** Resolves to all that are retained. Adds the records that `items` lack, and removes those of buckets that are gone. */
  async count(items: Item[], lookup: BucketLookup, beforeWrite: () => Promise<void>): Promise<Retained[]> {
    this.#written = new Set(await this.#list(''));
    const left = [...this.#written].filter((record) => !this.#isCounted(record, lookup));
    const existing = new Set(left.length > FEW ? await lookup.backend.buckets.list() : []);
    const known = new Map<string, Retained>();
    for (const record of left) {
      const earlier = this.#known.get(record);
      const found = earlier && existing.has(earlier.bucket) ? earlier : await this.#lookAt(record, lookup);
      if (found) known.set(record, found);
      else if (!this.#isCounted(record, lookup)) await beforeWrite().then(() => this.#remove(record));
    }
    this.#known = known;
    for (const item of items) {
      const record = recordOf(item);
      if (record !== undefined && !this.#written.has(record)) await beforeWrite().then(() => this.note(item));
    }
    return [...known.values()];
  }

  async #list(under: string): Promise<string[]> {
    return (await this.#records.list(this.#prefix + under)).map((key) => key.slice(this.#prefix.length));
  }

  async #remove(record: string): Promise<void> {
    this.#written.delete(record);
    await this.#records.remove(this.#prefix + record);
  }

  /** Whether its Bucket is there, and counts for it. */
  #isCounted(record: string, lookup: BucketLookup): boolean {
    const [namespace, name = '', bucket] = record.split('/');
    const item = lookup.bucketNamed(objectKey(namespace, name));
    return item !== undefined && item.status?.bucketName === bucket && countsAgainst(item, this.#store);
  }

  /** Undefined if the bucket is gone, or has passed to another Bucket. */
  async #lookAt(record: string, lookup: BucketLookup): Promise<Retained | undefined> {
    const [namespace = '', name = '', bucket = ''] = record.split('/');
    const { buckets, settings } = lookup.backend;
    const found = lookup.isOwned(bucket) ? undefined : await buckets.findByName(bucket);
    if (!found || found.marks.some((mark) => !mark.startsWith(markStem(namespace, name)))) return undefined;
    const quota = await settings.quota?.read(bucket, found);
    return defined({
      namespace,
      bucket,
      bucketId: found.id,
      quota,
      markedFor: found.marks.length > 0 ? name : undefined,
    });
  }
}
