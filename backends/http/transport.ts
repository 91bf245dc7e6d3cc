import { Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { describeBytes, LIMITS } from '../../schemas/validation/limits.ts';
import { Failure, permanent } from '../../failures/failure.ts';
import { agentFor, proxyFor } from './agent.ts';

export interface HttpRequest {
  origin: string;
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: string | Buffer;
  /** In place of `body`, with its length in a header. The deadline is then for each piece. */
  pieces?: AsyncIterable<Buffer>;
  maxReplyBytes: number;
  /** False keeps the connection after a HEAD, which undici would close. */
  reset?: boolean;
  /** The request gets several times the usual deadline. */
  isSlow?: boolean;
  /** It changes nothing, whatever its method. */
  isRead?: boolean;
  /** Gets a good reply piece by piece, in place of its `body`. The deadline is then for each piece. */
  onData?: (piece: Buffer) => void;
}

export interface HttpReply {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  body: Buffer;
}

export type Transport = (request: HttpRequest) => Promise<HttpReply>;

/** The code of a reply that passed `maxReplyBytes`. */
export const TOO_LARGE = 'ReplyTooLarge';

const SLOW_DEADLINES = 5;
const LONGEST_STREAM_MS = 600_000;

function tooLarge(origin: string, limit: number): Failure {
  const message = `the reply from ${origin} is larger than the limit of ${describeBytes(limit)}`;
  return new Failure('permanent', 'LimitExceeded', message, { code: TOO_LARGE });
}

/**
 * Sends one request, within one deadline and one size limit. Redirects are returned, never followed.
 * Of a long error page only the start is read.
 */
export function exchange(
  agent: Dispatcher,
  { maxReplyBytes, onData, pieces, ...request }: HttpRequest,
  deadlineMs: number,
  maxErrorBytes: number = LIMITS.errorReplyBytes,
): Promise<HttpReply> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let head = { status: 0, headers: {} };
    let size = 0;
    let running: Dispatcher.DispatchController | undefined;
    let failure: Error | undefined;
    const fail = (error: Error): void => {
      clearTimeout(deadline);
      reject((failure ??= error));
    };
    const abort = (error: Error): void => {
      fail(error);
      running?.abort(error);
    };
    const deadline = setTimeout(() => abort(new DOMException('deadline', 'TimeoutError')), deadlineMs);
    const startedAt = performance.now();
    const take = (chunk: Buffer): void => {
      if (!onData || head.status >= 300) return void chunks.push(chunk);
      if (performance.now() - startedAt < LONGEST_STREAM_MS) deadline.refresh();
      try {
        onData(chunk);
      } catch (error) {
        abort(error as Error);
      }
    };
    async function* sent(all: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      for await (const piece of all) {
        if (failure) return;
        deadline.refresh();
        yield piece;
      }
    }
    const body = pieces ? Readable.from(sent(pieces), { objectMode: false }) : request.body;
    agent.dispatch(
      { ...request, body },
      {
        onRequestStart(controller) {
          running = controller;
          if (failure) controller.abort(failure);
        },
        onResponseStart(_controller, status, headers) {
          head = { status, headers };
        },
        onResponseData(_controller, chunk) {
          size += chunk.length;
          take(chunk);
          if (head.status >= 300 && size > maxErrorBytes) {
            resolve({ ...head, body: Buffer.concat(chunks, maxErrorBytes) });
            abort(new Error('read enough'));
          } else if (size > maxReplyBytes) abort(tooLarge(request.origin, maxReplyBytes));
        },
        onResponseEnd() {
          clearTimeout(deadline);
          resolve({ ...head, body: Buffer.concat(chunks) });
        },
        onResponseError: (_controller, error) => fail(error),
      },
    );
  });
}

/** With `ca`, that CA alone is trusted. Idle connections close by themselves. */
export function httpTransport(deadlineMs: number, ca?: string, servername?: string): Transport {
  const tls = { ca, timeout: deadlineMs, ...(servername && { servername }) };
  const agents = new Map<string | undefined, Promise<Dispatcher>>();
  let last: { origin: string; proxy: string | undefined } | undefined;
  return async ({ isSlow, isRead: _isRead, ...request }) => {
    if (last?.origin !== request.origin) last = { origin: request.origin, proxy: proxyFor(request.origin) };
    const agent = agents.get(last.proxy) ?? agentFor(last.proxy, tls, { keepAliveMaxTimeout: 10_000 });
    agents.set(last.proxy, agent);
    return exchange(await agent, request, isSlow ? SLOW_DEADLINES * deadlineMs : deadlineMs);
  };
}

export function headerOf(reply: HttpReply, name: string): string | undefined {
  const value = reply.headers[name];
  return Array.isArray(value) ? value[0] : value;
}

export const isReading = ({ method, isRead = false }: Pick<HttpRequest, 'method' | 'isRead'>): boolean =>
  isRead || ['GET', 'HEAD', 'OPTIONS'].includes(method);

/** The code of a write that was not sent, because the command only reads. */
export const WOULD_WRITE = 'WouldWrite';

export function onlyReading(transport: Transport): Transport {
  return (request) =>
    isReading(request)
      ? transport(request)
      : Promise.reject(
          permanent('InternalError', `a command that only reads tried to ${request.method}`).with({
            code: WOULD_WRITE,
          }),
        );
}
