import { SharedRead } from '../../concurrency/shared-read.ts';
import { unexpectedReply } from '../../failures/classify.ts';
import { asFailure, permanent, transient } from '../../failures/failure.ts';
import { ApiClient, type Call, type Connection } from '../http/api-client.ts';
import type { Keys, Size } from '../contract/backend.ts';
import { GARAGE_ERRORS } from './errors.ts';
import { hasShape, maybe, type Shape } from '../http/shape.ts';
import { explainRefusal, type Operation } from './token.ts';
import type { JsonObject } from '../../schemas/values/json.ts';

export interface GarageGrant {
  accessKeyId: string;
  name: string;
  permissions: { read: boolean; write: boolean; owner: boolean };
}

export interface GarageBucket {
  id: string;
  created: string;
  objects: number;
  bytes: number;
  unfinishedUploads: number;
  globalAliases: string[];
  keys: GarageGrant[];
  websiteAccess: boolean;
  websiteConfig: { indexDocument: string; errorDocument: string | null } | null;
  quotas: { maxSize: number | null; maxObjects: number | null };
  /** From 2.3, under S3's names, if the bucket has any. */
  lifecycleRules?: JsonObject[];
  corsRules?: JsonObject[];
}

export interface GarageKey {
  accessKeyId: string;
  secretAccessKey: string;
  name: string;
  /** Missing for a key from before Garage 2. */
  created?: string | null;
  expired: boolean;
  expiration: string | null;
  permissions: { createBucket: boolean };
  buckets: { id: string; globalAliases: string[]; permissions: GarageGrant['permissions'] }[];
}

export interface NamedKey {
  id: string;
  name: string;
}

/** Garage ends a list here, without saying so. */
export const LONGEST_LIST = 10_000;
const SIZE_REUSE_MS = 120_000;
const MOST_SIZES = 100_000;

const RIGHTS = { read: 'boolean', write: 'boolean', owner: 'boolean' };
const LISTED_BUCKET: Record<string, Shape> = { id: 'string', globalAliases: ['string'] };
const BUCKET: Shape = {
  ...LISTED_BUCKET,
  keys: [{ accessKeyId: 'string', name: 'string', permissions: RIGHTS }],
  quotas: {},
  lifecycleRules: maybe([{}]),
  corsRules: maybe([{}]),
};
const NAMED_KEY = { accessKeyId: 'string', name: 'string' };
const DESCRIBED_KEY: Record<string, Shape> = {
  ...NAMED_KEY,
  permissions: {},
  buckets: [{ ...LISTED_BUCKET, permissions: RIGHTS }],
};
const KEY: Shape = { ...DESCRIBED_KEY, secretAccessKey: 'string' };
const LISTS = { ListBuckets: LISTED_BUCKET, ListKeys: { id: 'string', name: 'string' } };

function callOf(operation: Operation, method: Call['method'], more: Partial<Call>): Call {
  return { operation, method, path: ['v2', operation], ...more };
}

/** No alias is as long as an id, so the two cannot be confused. */
export const isBucketId = (text: string): boolean => /^[0-9a-f]{64}$/.test(text);

export const keysOf = (key: GarageKey): Keys => ({ accessKey: key.accessKeyId, secretKey: key.secretAccessKey });

/** Garage's admin API, version 2. */
export class GarageAdmin {
  readonly #client: ApiClient;
  readonly #keys = new SharedRead(() => this.#listStart<NamedKey>('ListKeys'), 0);
  /** What each bucket held when it was last read, kept until `bucketSizes` asks for it. */
  readonly #sizes = new Map<string, Size & { seenAt: number }>();

  constructor(endpoint: string, connection: Connection) {
    this.#client = new ApiClient(endpoint, connection, GARAGE_ERRORS, (request, { secretKey }) => ({
      ...request,
      headers: { ...request.headers, Authorization: `Bearer ${secretKey}` },
    }));
  }

  get<T>(
    operation: Operation,
    query: Record<string, string>,
    shape: Shape,
    ...absent: string[]
  ): Promise<T | undefined> {
    // A key's reply lists all of its buckets.
    return this.#json<T>(callOf(operation, 'GET', { query, absent, isList: operation === 'GetKeyInfo' }), shape);
  }

  /** Resolves to the whole list, and throws if Garage may have cut it. */
  async list<T>(operation: keyof typeof LISTS): Promise<T[]> {
    const entries = await this.#listStart<T>(operation);
    if (entries.length < LONGEST_LIST) return entries;
    const what = operation === 'ListKeys' ? 'keys' : 'buckets';
    throw permanent(
      'LimitExceeded',
      `Garage lists only its first 10,000 ${what}, and this server has that many: name what you need in manifests`,
    );
  }

  async #listStart<T>(operation: keyof typeof LISTS): Promise<T[]> {
    return (await this.#json<T[]>(callOf(operation, 'GET', { isList: true }), [LISTS[operation]])) ?? [];
  }

  post(operation: Operation, query: Record<string, string>, content?: object, ...absent: string[]): Promise<void> {
    return this.#send(callOf(operation, 'POST', { query, body: content && JSON.stringify(content), absent }));
  }

  async findBucket(query: { id: string } | { globalAlias: string }): Promise<GarageBucket | undefined> {
    const bucket = await this.get<GarageBucket>('GetBucketInfo', query, BUCKET, 'NoSuchBucket');
    if (bucket && this.#sizes.size < MOST_SIZES)
      this.#sizes.set(bucket.id, { bytes: bucket.bytes, objects: bucket.objects, seenAt: performance.now() });
    return bucket;
  }

  /** No single call gives every bucket's size, so the sizes that the resync has seen since the last call are used. */
  async bucketSizes(ids: string[]): Promise<Map<string, Size>> {
    const sizes = new Map<string, Size>();
    for (const id of ids.filter(isBucketId)) {
      const seen = this.#sizes.get(id);
      const size = seen && performance.now() - seen.seenAt < SIZE_REUSE_MS ? seen : await this.findBucket({ id });
      if (size) sizes.set(id, { bytes: size.bytes, objects: size.objects });
    }
    this.#sizes.clear();
    return sizes;
  }

  async bucket(name: string): Promise<GarageBucket> {
    const found = await this.findBucket({ globalAlias: name });
    if (!found) throw transient('Progressing', `bucket ${name} is not visible on the server yet`);
    return found;
  }

  findKey(id: string): Promise<GarageKey | undefined> {
    return this.get('GetKeyInfo', { id, showSecretKey: 'true' }, KEY, 'NoSuchAccessKey');
  }

  /** Without its secret. */
  describeKey(id: string): Promise<GarageKey | undefined> {
    return this.get('GetKeyInfo', { id }, DESCRIBED_KEY, 'NoSuchAccessKey');
  }

  /** A token that Garage made is its id, a dot and a secret. */
  async tokenId(): Promise<string | undefined> {
    return /^([^.]+)\./.exec((await this.#client.connection.rootKeys()).secretKey)?.[1];
  }

  searchKey(name: string): Promise<GarageKey | undefined> {
    return this.get('GetKeyInfo', { search: name }, NAMED_KEY, 'NoSuchAccessKey');
  }

  /** These are all the keys only if there are fewer than `LONGEST_LIST`. */
  firstKeys(): Promise<NamedKey[]> {
    return this.#keys.fresh();
  }

  async createKey(name: string, expiration?: string): Promise<GarageKey> {
    const call = callOf('CreateKey', 'POST', { body: JSON.stringify({ name, expiration }) });
    const key = await this.#json<GarageKey>(call, KEY);
    if (!key) throw unexpectedReply('CreateKey');
    return key;
  }

  importKey(key: Pick<GarageKey, 'accessKeyId' | 'secretAccessKey' | 'name'>): Promise<void> {
    return this.#send(callOf('ImportKey', 'POST', { body: JSON.stringify(key), secrets: [key.secretAccessKey] }));
  }

  /** Asks version 1 of the admin API. Undefined if the server does not tell. */
  async versionByFirstApi(): Promise<string | undefined> {
    const call = callOf('GetClusterStatus', 'GET', { path: ['v1', 'status'] });
    const asking = this.#json<{ garageVersion: string }>(call, { garageVersion: 'string' });
    return (await asking.catch(() => undefined))?.garageVersion;
  }

  #json<T>(call: Call, shape: Shape): Promise<T | undefined> {
    return this.#client.json<T>(call, (value) => hasShape(value, shape)).catch((error) => this.#explain(call, error));
  }

  async #send(call: Call): Promise<void> {
    await this.#client.send(call).catch((error) => this.#explain(call, error));
  }

  async #explain({ operation }: Call, error: unknown): Promise<never> {
    const failure = asFailure(error);
    throw failure.reason === 'InvalidCredentials' ? await explainRefusal(this.#client, operation, failure) : error;
  }
}
