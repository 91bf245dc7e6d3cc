import { Histogram, Registry } from 'prom-client';
import type { ComposeOptions } from '../../functions/compose/observed.ts';
import { addHooks } from '../../functions/metacontroller/routes.ts';
import { listenHttp, probedServer } from '../serving/http.ts';
import { aborted, jsonLogger, shutdownSignal, type ListenerOptions } from '../serving/process.ts';
import { keepCertificateCurrent, readCertificate } from '../serving/certificate.ts';

type Options = ListenerOptions & ComposeOptions & { tlsServerCertsDir?: string };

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

  if (folder) keepCertificateCurrent(app, folder, log);
  await aborted(signal);
  await app.close();
}
