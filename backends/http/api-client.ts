import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { isObject, type JsonObject } from '../../schemas/values/json.ts';
import { LIMITS } from '../../schemas/validation/limits.ts';
import { networkFailure, storageFailure, unexpectedReply } from '../../failures/classify.ts';
import { ruleFor, type ErrorRule } from '../../failures/server-errors.ts';
import { asFailure, Failure } from '../../failures/failure.ts';
import { redact } from '../../failures/redact.ts';
import type { Keys } from '../contract/backend.ts';
import { decodeJson, decodeXml, serverErrorIn, SLICE_BYTES } from './decoding.ts';
import {
  headerOf,
  isReading,
  onlyReading,
  TOO_LARGE,
  type HttpReply,
  type HttpRequest,
  type Transport,
} from './transport.ts';

export interface Call {
  /** What it does, in words. Also a metric label, so it holds no names. */
  operation: string;
  method: 'GET' | 'HEAD' | 'PUT' | 'POST' | 'DELETE' | 'OPTIONS';
  /** Segments, each sent as text. */
  path: string[];
  query?: Record<string, string>;
  headers?: Record<string, string>;
  body?: string | Buffer;
  pieces?: HttpRequest['pieces'];
  /** Error codes which prove that the thing does not exist. */
  absent?: string[];
  /** Values in the request that an error must not repeat. */
  secrets?: string[];
  isList?: boolean;
  /** The reply is someone's object, which may be of any type. */
  isObject?: boolean;
  /** The server answers only once it has tried a remote, for which it waits up to a minute. */
  isSlow?: boolean;
  /** What it is signed for, if not S3. */
  service?: 'sts' | 'iam';
  /** It changes nothing, whatever its method. */
  isRead?: boolean;
  /** A key to send in place of the root key. */
  as?: Keys;
  /** Gets the reply piece by piece, and may throw to end it. */
  onData?: HttpRequest['onData'];
}

/** The reply to a read, where that is known without asking. `body` is missing if the thing is absent. */
export type KnownReplies = (call: Call) => Promise<{ body?: string } | undefined>;

export type CallResult = 'ok' | Failure['severity'];

export interface Connection {
  transport: Transport;
  rootKeys: () => Promise<Keys>;
  onCall?: (operation: string, result: CallResult) => void;
}

export type Authorizer = (request: HttpRequest, keys: Keys, service?: string) => HttpRequest;

/** The code of a reply that lists a bucket's objects, when something else was asked. */
export const ONLY_A_LISTING = 'OnlyAListing';

const READ_RETRY_DELAYS_MS = [25, 100];
const NOT_ASCII = /[\x80-\uffff]/;

/** A short fault that a second try may get past. A timeout or a Retry-After does not count. */
function isBlip({ reason, details }: Failure): boolean {
  return reason === 'ServerUnavailable'
    ? details.retryAfterMs === undefined && details.httpStatus !== 429
    : details.networkError === 'ECONNRESET' || details.networkError === 'UND_ERR_SOCKET';
}

/** Calls one HTTP API of a server: authorises, classifies failures, and decodes replies. */
export class ApiClient {
  readonly connection: Connection;
  readonly #errors: readonly ErrorRule[];
  readonly #origin: string;
  readonly #authorize: Authorizer;
  /** A server gets the memory and the processor for one large reply at a time. */
  readonly #largeReplies = pLimit(1);
  /**
   * The operations whose list was long when last read. A list that turns out long is asked for again, because waiting for
   * its turn in the middle of the reply would use up its deadline.
   */
  readonly #longLists = new Set<string>();
  #known: KnownReplies | undefined;

  constructor(endpoint: string, connection: Connection, errors: readonly ErrorRule[], authorize: Authorizer) {
    this.#errors = errors;
    this.#origin = new URL(endpoint).origin;
    this.connection = connection;
    this.#authorize = authorize;
  }

  /** A client that asks the server only what is not known. It cannot write, since what it knows may be old. */
  knowing(known: KnownReplies): ApiClient {
    const connection = { ...this.connection, transport: onlyReading(this.connection.transport) };
    const client = new ApiClient(this.#origin, connection, this.#errors, this.#authorize);
    client.#known = known;
    return client;
  }

  /** Undefined only for a code in `call.absent`. */
  send(call: Call): Promise<HttpReply | undefined> {
    if (call.onData) return this.#send(call, LIMITS.exportBytes);
    return this.#send(call, call.isList ? LIMITS.listReplyBytes : LIMITS.replyBytes);
  }

  async #send(call: Call, maxReplyBytes: number): Promise<HttpReply | undefined> {
    const known = this.#known && (await this.#known(call));
    if (known)
      return known.body === undefined ? undefined : { status: 200, headers: {}, body: Buffer.from(known.body) };
    const keys = call.as ?? (await this.connection.rootKeys());
    for (let attempt = 0; ; attempt++) {
      try {
        const reply = await this.#sendOnce(call, keys, maxReplyBytes);
        this.connection.onCall?.(call.operation, 'ok');
        return reply;
      } catch (error) {
        const failure = networkFailure(this.#origin, error);
        const isOnlyLong = call.isList && maxReplyBytes < LIMITS.listReplyBytes && failure.details.code === TOO_LARGE;
        this.connection.onCall?.(call.operation, isOnlyLong ? 'ok' : failure.severity);
        const isRepeatable = isReading(call) && !call.onData;
        const delay = isRepeatable && isBlip(failure) ? READ_RETRY_DELAYS_MS[attempt] : undefined;
        if (delay === undefined) throw failure;
        await sleep(delay);
      }
    }
  }

  /** `decode` resolves to undefined for a body that is not what the server sends. */
  async read<T>(call: Call, decode: (body: Buffer) => Promise<T | undefined> | T | undefined): Promise<T | undefined> {
    const decoded = async (reply: HttpReply | undefined): Promise<T | undefined> => {
      const value = reply && (await decode(reply.body));
      if (!reply || value !== undefined) return value;
      if (reply.body.subarray(0, 200).includes('<ListBucketResult'))
        throw unexpectedReply(call.operation).with({ code: ONLY_A_LISTING });
      const isNoContent = reply.status === 204;
      throw unexpectedReply(call.operation).with(isNoContent ? { httpStatus: reply.status, emptyBody: true } : {});
    };
    if (!this.#longLists.has(call.operation)) {
      try {
        const reply = await this.#send(call, LIMITS.replyBytes);
        const isSmall = !reply || reply.body.length <= SLICE_BYTES;
        return await (isSmall ? decoded(reply) : this.#largeReplies(() => sleep(1, reply).then(decoded)));
      } catch (error) {
        if (!call.isList || asFailure(error).details.code !== TOO_LARGE) throw error;
        this.#longLists.add(call.operation);
      }
    }
    return this.#largeReplies(async () => {
      const reply = await this.send(call);
      if ((reply?.body.length ?? 0) <= LIMITS.replyBytes) this.#longLists.delete(call.operation);
      return decoded(reply);
    });
  }

  json<T>(call: Call, isExpected: (value: unknown) => boolean = isObject): Promise<T | undefined> {
    return this.read(call, (body) => {
      const value = decodeJson(call.operation, body);
      return isExpected(value) ? (value as T) : undefined;
    });
  }

  xml(call: Call, ...roots: string[]): Promise<JsonObject | undefined> {
    return this.read(call, (body) => decodeXml(body, roots));
  }

  async #sendOnce(call: Call, keys: Keys, maxReplyBytes: number): Promise<HttpReply | undefined> {
    const query = Object.entries(call.query ?? {}).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
    const request = {
      origin: this.#origin,
      method: call.method,
      path: `/${call.path.map(encodeURIComponent).join('/')}${query.length > 0 ? `?${query.join('&')}` : ''}`,
      headers: { ...call.headers },
      body: call.body,
      pieces: call.pieces,
      maxReplyBytes,
      reset: call.isObject && call.method === 'HEAD' ? false : undefined,
      isSlow: call.isSlow,
      isRead: call.isRead,
      onData: call.onData,
    };
    const signed = this.#authorize(request, keys, call.service);
    // A header is signed as UTF-8, and sent with a byte for each character.
    for (const [name, value] of Object.entries((call.isObject && call.headers) || {}))
      if (NOT_ASCII.test(value) && name in signed.headers) signed.headers[name] = Buffer.from(value).toString('latin1');
    const reply = await this.connection.transport(signed);
    if (reply.status < 300) {
      if (!call.isObject && reply.body.length > 0 && headerOf(reply, 'content-type')?.startsWith('text/html'))
        throw unexpectedReply(call.operation);
      return reply;
    }
    return this.#absentOrThrow(call, reply, keys);
  }

  async #absentOrThrow(call: Call, reply: HttpReply, keys: Keys): Promise<undefined> {
    const error = await serverErrorIn(reply.body);
    const code = error && (ruleFor(this.#errors, call.operation, error)?.sameAs ?? error.code);
    if (code && reply.status < 500 && call.absent?.includes(code)) return undefined;
    const [retryAfter, server] = [headerOf(reply, 'retry-after'), headerOf(reply, 'server')];
    const failed = { status: reply.status, retryAfter, server, error };
    const { severity, reason, message, details } = storageFailure(call.operation, failed, this.#errors);
    const secrets = [keys.secretKey, ...(call.secrets ?? [])];
    throw new Failure(severity, reason, redact(message, secrets), {
      ...details,
      serverSays: details.serverSays && redact(details.serverSays, secrets),
      emptyBody: reply.body.length === 0,
    });
  }
}
