import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import Fastify, { LogController, type FastifyBaseLogger, type FastifyInstance, type FastifyReply } from 'fastify';
import type { Logger } from 'pino';
import { collectDefaultMetrics, type Registry } from 'prom-client';
import { listen, type ListenerOptions } from './process.ts';

interface Extras {
  https?: { key: Buffer; cert: Buffer };
  /** Answers a request that the router cannot read. */
  onMalformedUrl?: (reply: FastifyReply) => void;
  /** More of /metrics, in pieces. */
  bulkMetrics?: () => Promise<Iterable<string>>;
}

/** Other work goes on between the pieces. */
async function* paced(first: string, rest: Iterable<string>): AsyncGenerator<string> {
  yield first;
  for (const piece of rest) yield await setImmediate(piece);
}

/** A server that answers /healthz, /readyz and /metrics. */
export function probedServer(
  log: Logger,
  registry: Registry,
  isReady: () => boolean,
  { https, bulkMetrics, onMalformedUrl }: Extras = {},
): FastifyInstance {
  const loggerInstance: FastifyBaseLogger = log;
  const options = {
    loggerInstance,
    logController: new LogController({ disableRequestLogging: true }),
    requestTimeout: 60_000,
    frameworkErrors:
      onMalformedUrl && ((_error: Error, _request: unknown, reply: FastifyReply) => onMalformedUrl(reply)),
  };
  const app: FastifyInstance = https ? Fastify({ ...options, https }) : Fastify(options);
  collectDefaultMetrics({ register: registry });
  app.get('/healthz', () => 'ok');
  app.get('/readyz', (_request, reply) => (isReady() ? reply.send('ok') : reply.code(503).send('not ready')));
  app.get('/metrics', async (_request, reply) => {
    const [text, bulk = []] = await Promise.all([registry.metrics(), bulkMetrics?.()]);
    return reply.type(registry.contentType).send(Readable.from(paced(text, bulk)));
  });
  return app;
}

export async function listenHttp(app: FastifyInstance, options: ListenerOptions, log: Logger): Promise<void> {
  await app.ready();
  await listen(options, log, async (host) => {
    await app.listen({ host, port: options.port, listenTextResolver: (address) => `serving ${address}` });
    return (app.server.address() as AddressInfo).port;
  });
}
