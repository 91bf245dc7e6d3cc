import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, parseJson, type JsonObject } from '../../schemas/json.ts';
import { LIMITS } from '../../schemas/limits.ts';
import { parseXml, textOf } from '../../s3-documents/xml.ts';
import { networkFailure, storageFailure, unexpectedReply } from '../../failures/classify.ts';
import type { ErrorRule, ServerError } from '../../failures/server-errors.ts';
import { Failure } from '../../failures/failure.ts';
import { redact } from '../../failures/redact.ts';
import type { Keys } from '../backend.ts';
import { headerOf, type HttpReply, type HttpRequest, type Transport } from './transport.ts';

export interface Call {
  /** What it does, in words. Also a metric label, so it holds no names. */
  operation: string;
  method: 'GET' | 'HEAD' | 'PUT' | 'POST' | 'DELETE';
  /** Segments, each sent as text. */
  path: string[];
  query?: Record<string, string>;
  headers?: Record<string, string>;
  body?: string | Buffer;
  /** Error codes which prove that the thing does not exist. */
  absent?: string[];
  /** Values in the request that an error must not repeat. */
  secrets?: string[];
  isList?: boolean;
  /** The reply is someone's object, which may be of any type. */
  isObject?: boolean;
  /** A key to send in place of the root key. */
  as?: Keys;
}

export type CallResult = 'ok' | Failure['severity'];

export interface Connection {
  transport: Transport;
  rootKeys: () => Promise<Keys>;
  onCall?: (operation: string, result: CallResult) => void;
}

export type Authorizer = (request: HttpRequest, keys: Keys) => HttpRequest;

const READ_RETRY_DELAYS_MS = [25, 100];

function serverErrorIn({ body }: HttpReply): ServerError | undefined {
  const fields = parseXml(body.toString(), 'Error') ?? parseJson(body);
  if (!isObject(fields)) return undefined;
  const code = textOf(fields, 'Code') || textOf(fields, 'code');
  return code ? { code, message: textOf(fields, 'Message') || textOf(fields, 'message') } : undefined;
}

/** A blip that a second try may get past. A deadline or a Retry-After is not one. */
function isBlip({ reason, message, details }: Failure): boolean {
  return reason === 'ServerUnavailable'
    ? details.retryAfterMs === undefined && details.httpStatus !== 429
    : /ECONNRESET|UND_ERR_SOCKET/.test(message);
}

/** Calls one HTTP API of a server: authorises, classifies failures, and decodes replies. */
export class ApiClient {
  readonly connection: Connection;
  readonly #errors: readonly ErrorRule[];
  readonly #origin: string;
  readonly #authorize: Authorizer;

  constructor(endpoint: string, connection: Connection, errors: readonly ErrorRule[], authorize: Authorizer) {
    this.#errors = errors;
    this.#origin = new URL(endpoint).origin;
    this.connection = connection;
    this.#authorize = authorize;
  }

  /** Undefined only for a code in `call.absent`. */
  async send(call: Call): Promise<HttpReply | undefined> {
    const keys = call.as ?? (await this.connection.rootKeys());
    for (let attempt = 0; ; attempt++) {
      try {
        const reply = await this.#sendOnce(call, keys);
        this.connection.onCall?.(call.operation, 'ok');
        return reply;
      } catch (error) {
        const failure = networkFailure(this.#origin, error);
        this.connection.onCall?.(call.operation, failure.severity);
        const delay =
          ['GET', 'HEAD'].includes(call.method) && isBlip(failure) ? READ_RETRY_DELAYS_MS[attempt] : undefined;
        if (delay === undefined) throw failure;
        await sleep(delay);
      }
    }
  }

  async json<T>(call: Call, isExpected: (value: unknown) => boolean = isObject): Promise<T | undefined> {
    const reply = await this.send(call);
    if (!reply) return undefined;
    const value = parseJson(reply.body);
    if (!isExpected(value)) throw unexpectedReply(call.operation);
    return value as T;
  }

  async xml(call: Call, ...roots: string[]): Promise<JsonObject | undefined> {
    const reply = await this.send(call);
    const content = reply && parseXml(reply.body.toString(), ...roots);
    if (reply && !content) throw unexpectedReply(call.operation);
    return content;
  }

  async #sendOnce(call: Call, keys: Keys): Promise<HttpReply | undefined> {
    const query = Object.entries(call.query ?? {}).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
    const request = {
      origin: this.#origin,
      method: call.method,
      path: `/${call.path.map(encodeURIComponent).join('/')}${query.length > 0 ? `?${query.join('&')}` : ''}`,
      headers: { ...call.headers },
      body: call.body,
      maxReplyBytes: call.isList ? LIMITS.listReplyBytes : LIMITS.replyBytes,
    };
    const reply = await this.connection.transport(this.#authorize(request, keys));
    if (reply.status < 300) {
      if (!call.isObject && reply.body.length > 0 && headerOf(reply, 'content-type')?.startsWith('text/html'))
        throw unexpectedReply(call.operation);
      return reply;
    }
    const error = serverErrorIn(reply);
    if (error && reply.status < 500 && call.absent?.includes(error.code)) return undefined;
    const failed = { status: reply.status, retryAfter: headerOf(reply, 'retry-after'), error };
    const { severity, reason, message, details } = storageFailure(call.operation, failed, this.#errors);
    throw new Failure(severity, reason, redact(message, [keys.secretKey, ...(call.secrets ?? [])]), {
      ...details,
      emptyBody: reply.body.length === 0,
    });
  }
}
