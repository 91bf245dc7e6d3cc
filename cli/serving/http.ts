import type { AddressInfo } from 'node:net';
import Fastify, { LogController, type FastifyBaseLogger, type FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import { collectDefaultMetrics, type Registry } from 'prom-client';
import { listen, type ListenerOptions } from './process.ts';

/** A server that answers /healthz, /readyz and /metrics. */
export function probedServer(
  log: Logger,
  registry: Registry,
  isReady: () => boolean,
  https?: { key: Buffer; cert: Buffer },
): FastifyInstance {
  const loggerInstance: FastifyBaseLogger = log;
  const options = {
    loggerInstance,
    logController: new LogController({ disableRequestLogging: true }),
    requestTimeout: 60_000,
  };
  const app: FastifyInstance = https ? Fastify({ ...options, https }) : Fastify(options);
  collectDefaultMetrics({ register: registry });
  app.get('/healthz', () => 'ok');
  app.get('/readyz', (_request, reply) => (isReady() ? reply.send('ok') : reply.code(503).send('not ready')));
  app.get('/metrics', async (_request, reply) => reply.type(registry.contentType).send(await registry.metrics()));
  return app;
}

export async function listenHttp(app: FastifyInstance, options: ListenerOptions, log: Logger): Promise<void> {
  await app.ready();
  await listen(options, log, async (host) => {
    await app.listen({ host, port: options.port, listenTextResolver: (address) => `serving ${address}` });
    return (app.server.address() as AddressInfo).port;
  });
}
