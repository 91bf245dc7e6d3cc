import { SharedRead } from '../../concurrency/shared-read.ts';
import { isObject, type JsonObject } from '../../schemas/values/json.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import { decodeJson } from '../http/decoding.ts';
import { adminCall, type Dialect } from './dialect.ts';

type Method = Call['method'];
/** The rest of a call, such as its query, its body and the error codes that mean absence. */
type Options = Omit<Call, 'operation' | 'method' | 'path'>;

/** The admin API of one RustFS or MinIO. A `route` is the segments of a path after `/<prefix>/admin/v3`. */
export class AdminApi {
  readonly client: ApiClient;
  readonly dialect: Dialect;
  readonly #listingReuseMs: number;

  constructor(client: ApiClient, dialect: Dialect, listingReuseMs = 0) {
    this.client = client;
    this.dialect = dialect;
    this.#listingReuseMs = listingReuseMs;
  }

  call(operation: string, method: Method, route: string[], options: Options = {}): Call {
    return { ...adminCall(this.dialect, operation, method, route), ...options };
  }

  async send(operation: string, method: Method, route: string[], options?: Options): Promise<void> {
    await this.client.send(this.call(operation, method, route, options));
  }

  /** Reads JSON. Undefined only for a code in `options.absent`. */
  get<T = JsonObject>(
    operation: string,
    route: string[],
    options?: Options,
    isExpected?: (reply: unknown) => boolean,
  ): Promise<T | undefined> {
    return this.client.json<T>(this.call(operation, 'GET', route, options), isExpected);
  }

  /** Like `get`, for a list of objects. Go writes an empty list as null. */
  async getObjects(operation: string, route: string[], options?: Options): Promise<JsonObject[]> {
    const isList = (reply: unknown): boolean => reply === null || (Array.isArray(reply) && reply.every(isObject));
    return (await this.get<JsonObject[] | null>(operation, route, options, isList)) ?? [];
  }

  /** Like `get`, for an object that MinIO sends encrypted. */
  getSealed(
    operation: string,
    route: string[],
    options: Options,
    isExpected: (reply: JsonObject) => boolean,
  ): Promise<JsonObject | undefined> {
    return this.client.read(this.call(operation, 'GET', route, { ...options, isList: true }), async (sealed) => {
      const reply = decodeJson(operation, await this.unseal(sealed));
      return isObject(reply) && isExpected(reply) ? reply : undefined;
    });
  }

  seal(text: string): Promise<string | Buffer> {
    return this.dialect.seal(this.client, text);
  }

  unseal(body: Buffer): Promise<Buffer> {
    return this.dialect.unseal(this.client, body);
  }

  /** A read whose result the checks for drift may share, for `times` as long as the usual listing. */
  listing<T>(read: () => Promise<T>, times = 1): SharedRead<T> {
    return new SharedRead(read, times * this.#listingReuseMs);
  }
}
