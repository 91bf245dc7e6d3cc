import { createHash } from 'node:crypto';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { asFailure } from '../../failures/failure.ts';
import type { NewBucket } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import { reservedNameOf, uniqueNameOf } from '../own-buckets.ts';
import { listBuckets, namesIn, type BucketList } from '../s3/bucket-list.ts';
import { bucketExists, createBucket } from '../s3/buckets.ts';
import { comesToHold } from '../../concurrency/comes-to-hold.ts';
import { SETTING_SHOWS_MS } from './late.ts';
import { unlessReason } from '../../failures/overlook.ts';

/** An account with a raised quota of buckets is refused a listing that is not paged. */
const PAGING = { 'max-buckets': '1000' };
/** A burst of questions shares one listing. */
const LISTING_REUSE_MS = 2000;

/** The buckets that the root key's account owns. That we can read a bucket proves nothing: a stranger may have opened it. */
export class Account {
  readonly listings: SharedRead<BucketList>;
  readonly #client: ApiClient;
  readonly #region: string;
  #names = new Set<string>();
  /** The names that our own buckets have here, by their reserved names. */
  readonly #ownBuckets = new Map<string, string>();

  constructor(client: ApiClient, region: string) {
    this.#client = client;
    this.#region = region;
    this.listings = new SharedRead(async () => {
      const list = await listBuckets(client, PAGING);
      this.#names = new Set(namesIn(list));
      return list;
    }, LISTING_REUSE_MS);
  }

  async owns(name: string): Promise<boolean> {
    return this.#names.has(name) || namesIn(await this.listings.fresh()).includes(name);
  }

  /** Creates it in the store's region, and resolves once the server shows it. */
  async create(bucket: NewBucket): Promise<void> {
    await createBucket(this.#client, { ...bucket, region: this.#region });
    this.#names.add(bucket.name);
    await comesToHold(() => bucketExists(this.#client, bucket.name), SETTING_SHOWS_MS);
  }

  /** The name that one of our own buckets has here. It is looked up, so that it outlasts a change of the root key. */
  async findOwn(reserved: string): Promise<string | undefined> {
    return this.#ownBuckets.get(reserved) ?? this.#pick(reserved, await this.listings.recent());
  }

  async makeOwn(reserved: string): Promise<string> {
    const list = await this.listings.fresh();
    const found = await this.#pick(reserved, list);
    if (found) return found;
    const { accessKey } = await this.#client.connection.rootKeys();
    const digest = createHash('sha256').update(`${list.owner} ${accessKey} ${this.#region}`).digest('hex');
    const name = uniqueNameOf(reserved, digest);
    await this.create({ name }).catch(async (error: unknown) => {
      if (asFailure(error).severity !== 'stale' || !(await this.owns(name))) throw error;
    });
    this.#ownBuckets.set(reserved, name);
    // If two workers have each made a bucket at the same moment, both choose the same of the two.
    return (await this.#pick(reserved, await this.listings.fresh())) ?? name;
  }

  async #pick(reserved: string, list: BucketList): Promise<string | undefined> {
    const candidates = namesIn(list).filter((listed) => reservedNameOf(listed) === reserved);
    for (const name of candidates.sort()) {
      if (!(await this.#answers(name))) continue;
      this.#ownBuckets.set(reserved, name);
      return name;
    }
    return undefined;
  }

  /** A listing also has the buckets of other regions, and for a while those that were deleted. */
  async #answers(name: string): Promise<boolean> {
    const query = { 'list-type': '2', 'max-keys': '1' };
    const call = { operation: 'list records', method: 'GET' as const, path: [name], query, absent: ['NoSuchBucket'] };
    return (await this.#client.send(call).catch(unlessReason('WrongRegion'))) !== undefined;
  }
}
