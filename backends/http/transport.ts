import { Agent, type Dispatcher } from 'undici';
import { describeBytes } from '../../schemas/limits.ts';
import { permanent } from '../../failures/failure.ts';

export interface HttpRequest {
  origin: string;
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: string | Buffer;
  maxReplyBytes: number;
}

export interface HttpReply {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  body: Buffer;
}

export type Transport = (request: HttpRequest) => Promise<HttpReply>;

/** Sends one request, within one deadline and one size limit. Redirects are returned, never followed. */
export function exchange(
  agent: Dispatcher,
  { maxReplyBytes, ...request }: HttpRequest,
  deadlineMs: number,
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
    agent.dispatch(request, {
      onRequestStart(controller) {
        running = controller;
        if (failure) controller.abort(failure);
      },
      onResponseStart(_controller, status, headers) {
        head = { status, headers };
      },
      onResponseData(_controller, chunk) {
        size += chunk.length;
        if (size <= maxReplyBytes) chunks.push(chunk);
        else
          abort(
            permanent(
              'LimitExceeded',
              `the reply from ${request.origin} is larger than the limit of ${describeBytes(maxReplyBytes)}`,
            ),
          );
      },
      onResponseEnd() {
        clearTimeout(deadline);
        resolve({ ...head, body: Buffer.concat(chunks) });
      },
      onResponseError: (_controller, error) => fail(error),
    });
  });
}

/** With `ca`, that CA alone is trusted. Idle connections close by themselves. */
export function httpTransport(deadlineMs: number, ca?: string, servername?: string): Transport {
  const agent = new Agent({
    connect: { ca, timeout: deadlineMs, ...(servername && { servername }) },
    keepAliveMaxTimeout: 10_000,
  });
  return (request) => exchange(agent, request, deadlineMs);
}

export function headerOf(reply: HttpReply, name: string): string | undefined {
  const value = reply.headers[name];
  return Array.isArray(value) ? value[0] : value;
}

export function onlyReading(transport: Transport): Transport {
  return (request) =>
    ['GET', 'HEAD'].includes(request.method)
      ? transport(request)
      : Promise.reject(permanent('InternalError', `a command that only reads tried to ${request.method}`));
}
