import { readFileSync } from 'node:fs';
import type { Server } from 'node:https';
import { join } from 'node:path';
import { Histogram, Registry } from 'prom-client';
import type { ComposeOptions } from '../../functions/compose/observed.ts';
import { addHooks } from '../../functions/metacontroller/routes.ts';
import { listenHttp, probedServer } from '../serving/http.ts';
import { aborted, jsonLogger, shutdownSignal, type ListenerOptions } from '../serving/process.ts';
import { UserError } from '../user-error.ts';

type Options = ListenerOptions & ComposeOptions & { tlsServerCertsDir?: string };

const CERTIFICATE_RELOAD_MS = 60_000;

function readCertificate(folder: string): { key: Buffer; cert: Buffer } {
  try {
    return { key: readFileSync(join(folder, 'tls.key')), cert: readFileSync(join(folder, 'tls.crt')) };
  } catch (error) {
    throw new UserError(`--tls-server-certs-dir must hold tls.crt and tls.key: ${(error as Error).message}`);
  }
}

export async function run(options: Options): Promise<void> {
  const { tlsServerCertsDir: folder, openshift, clusterDomain } = options;
  const [log, signal, registry] = [jsonLogger(options.logLevel), shutdownSignal(), new Registry()];
  const app = probedServer(log, registry, () => !signal.aborted, {
    https: folder ? readCertificate(folder) : undefined,
  });
  const seconds = new Histogram({
    name: 'tenantry_hook_seconds',
    help: 'How long hooks take.',
    labelNames: ['hook', 'code'],
    registers: [registry],
  });
  app.addHook('onResponse', ({ method, routeOptions: { url } }, reply, done) => {
    if (method === 'POST' && url) seconds.observe({ hook: url, code: reply.statusCode }, reply.elapsedTime / 1000);
    done();
  });
  addHooks(app, { openshift, clusterDomain });
  await listenHttp(app, options, log);

  const reload = (from: string): void => {
    try {
      (app.server as Server).setSecureContext(readCertificate(from));
    } catch (error) {
      log.warn(`keeping the old certificate: ${(error as Error).message}`);
    }
  };
  if (folder) setInterval(reload, CERTIFICATE_RELOAD_MS, folder).unref();
  await aborted(signal);
  await app.close();
}
