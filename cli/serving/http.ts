import { readFileSync } from 'node:fs';
import type { Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import Fastify, { LogController, type FastifyBaseLogger, type FastifyInstance, type FastifyReply } from 'fastify';
import type { Logger } from 'pino';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { UserError } from '../../failures/user-error.ts';
import { jsonLogger, listen, shutdownSignal, type ListenerOptions } from './process.ts';

interface HttpOptions extends ListenerOptions {
  /** Answers a request that the router cannot read. */
  onMalformedUrl?: (reply: FastifyReply) => void;
  /** More of /metrics, in pieces. */
  bulkMetrics?: () => Promise<Iterable<string>>;
}

interface HttpProcess {
  app: FastifyInstance;
  log: Logger;
  registry: Registry;
  /** Aborts when the process is told to stop, from when on it is not ready. */
  signal: AbortSignal;
  /** Call it once all routes are added. */
  start: () => Promise<void>;
}

const CERTIFICATE_RELOAD_MS = 60_000;

function readCertificate(folder: string): { key: Buffer; cert: Buffer } {
  try {
    return { key: readFileSync(join(folder, 'tls.key')), cert: readFileSync(join(folder, 'tls.crt')) };
  } catch (error) {
    throw new UserError(`--tls-server-certs-dir must hold tls.crt and tls.key: ${(error as Error).message}`);
  }
}

function keepCertificateCurrent(app: FastifyInstance, folder: string, log: Logger): void {
  const reload = (): void => {
    try {
      (app.server as Server).setSecureContext(readCertificate(folder));
    } catch (error) {
      log.warn(`keeping the old certificate: ${(error as Error).message}`);
    }
  };
  setInterval(reload, CERTIFICATE_RELOAD_MS).unref();
}

/** Other work goes on between the pieces. */
async function* paced(first: string, rest: Iterable<string>): AsyncGenerator<string> {
  yield first;
  for (const piece of rest) yield await setImmediate(piece);
}

/** What serve, worker and sts share: a log, and a server that answers /healthz, /readyz and /metrics. */
export function httpProcess(options: HttpOptions, isReady: () => boolean): HttpProcess {
  const { port, tlsServerCertsDir: folder, onMalformedUrl, bulkMetrics } = options;
  const [log, signal, registry] = [jsonLogger(options.logLevel), shutdownSignal(), new Registry()];
  const loggerInstance: FastifyBaseLogger = log;
  const settings = {
    loggerInstance,
    logController: new LogController({ disableRequestLogging: true }),
    requestTimeout: 60_000,
    frameworkErrors:
      onMalformedUrl && ((_error: Error, _request: unknown, reply: FastifyReply) => onMalformedUrl(reply)),
  };
  const app: FastifyInstance = folder ? Fastify({ ...settings, https: readCertificate(folder) }) : Fastify(settings);
  if (folder) keepCertificateCurrent(app, folder, log);
  collectDefaultMetrics({ register: registry });
  app.get('/healthz', () => 'ok');
  app.get('/readyz', (_request, reply) =>
    isReady() && !signal.aborted ? reply.send('ok') : reply.code(503).send('not ready'),
  );
  app.get('/metrics', async (_request, reply) => {
    const [text, bulk = []] = await Promise.all([registry.metrics(), bulkMetrics?.()]);
    return reply.type(registry.contentType).send(Readable.from(paced(text, bulk)));
  });
  const start = async (): Promise<void> => {
    await app.ready();
    await listen(options, log, async (host) => {
      await app.listen({ host, port, listenTextResolver: (address) => `serving ${address}` });
      return (app.server.address() as AddressInfo).port;
    });
  };
  return { app, log, registry, signal, start };
}
