import { isObject } from '../../schemas/json.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { unexpectedReply } from '../../failures/classify.ts';
import { transient } from '../../failures/failure.ts';
import { ApiClient, type Connection } from '../http/api-client.ts';
import type { Keys } from '../backend.ts';
import { GARAGE_ERRORS } from './errors.ts';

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
}

export interface GarageKey {
  accessKeyId: string;
  secretAccessKey: string;
  name: string;
  expired: boolean;
  expiration: string | null;
  permissions: { createBucket: boolean };
  buckets: { id: string; globalAliases: string[]; permissions: GarageGrant['permissions'] }[];
}

const hasField = (field: string) => (value: unknown) => isObject(value) && typeof value[field] === 'string';

/** No alias is this long. */
export const isBucketId = (text: string): boolean => /^[0-9a-f]{64}$/.test(text);

export const keysOf = (key: GarageKey): Keys => ({ accessKey: key.accessKeyId, secretKey: key.secretAccessKey });

/** Garage's admin API, version 2. */
export class GarageAdmin {
  readonly #client: ApiClient;
  readonly #keys = new SharedRead(() => this.list<{ id: string; name: string }>('ListKeys'), 0);

  constructor(endpoint: string, connection: Connection) {
    this.#client = new ApiClient(endpoint, connection, GARAGE_ERRORS, (request, { secretKey }) => ({
      ...request,
      headers: { ...request.headers, Authorization: `Bearer ${secretKey}` },
    }));
  }

  get<T>(operation: string, query: Record<string, string>, field: string, ...absent: string[]): Promise<T | undefined> {
    return this.#client.json<T>({ operation, method: 'GET', path: ['v2', operation], query, absent }, hasField(field));
  }

  async list<T>(operation: string): Promise<T[]> {
    return (
      (await this.#client.json<T[]>(
        { operation, method: 'GET', path: ['v2', operation], isList: true },
        Array.isArray,
      )) ?? []
    );
  }

  async post(operation: string, query: Record<string, string>, content?: object, ...absent: string[]): Promise<void> {
    await this.#client.send({
      operation,
      method: 'POST',
      path: ['v2', operation],
      query,
      body: content && JSON.stringify(content),
      absent,
    });
  }

  findBucket(query: { id: string } | { globalAlias: string }): Promise<GarageBucket | undefined> {
    return this.get('GetBucketInfo', query, 'id', 'NoSuchBucket');
  }

  async bucket(name: string): Promise<GarageBucket> {
    const found = await this.findBucket({ globalAlias: name });
    if (!found) throw transient('Progressing', `bucket ${name} is not visible on the server yet`);
    return found;
  }

  findKey(id: string): Promise<GarageKey | undefined> {
    return this.get('GetKeyInfo', { id, showSecretKey: 'true' }, 'secretAccessKey', 'NoSuchAccessKey');
  }

  async keysNamed(name: string): Promise<string[]> {
    return (await this.#keys.fresh()).filter((key) => key.name === name).map((key) => key.id);
  }

  async createKey(name: string): Promise<GarageKey> {
    const call = {
      operation: 'CreateKey',
      method: 'POST' as const,
      path: ['v2', 'CreateKey'],
      body: JSON.stringify({ name }),
    };
    const key = await this.#client.json<GarageKey>(call, hasField('secretAccessKey'));
    if (!key) throw unexpectedReply(call.operation);
    return key;
  }

  async importKey(key: Pick<GarageKey, 'accessKeyId' | 'secretAccessKey' | 'name'>): Promise<void> {
    const call = { operation: 'ImportKey', method: 'POST' as const, path: ['v2', 'ImportKey'] };
    await this.#client.send({ ...call, body: JSON.stringify(key), secrets: [key.secretAccessKey] });
  }
}
