import { stsService, type StsOptions } from '../../sts/service.ts';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Registry } from 'prom-client';
import { addRoutes, refuseMalformedUrl } from '../../sts/routes.ts';
import { KubeClient, loadKubeConfig } from '../../kube/client.ts';
import type { ClusterOptions } from '../../kube/live.ts';
import { keepCertificateCurrent, readCertificate } from '../serving/certificate.ts';
import { listenHttp, probedServer } from '../serving/http.ts';
import { aborted, jsonLogger, keepHeapSmall, shutdownSignal, type ListenerOptions } from '../serving/process.ts';

type Options = ListenerOptions & ClusterOptions & StsOptions & { tlsServerCertsDir?: string; shutdownDelay?: number };

export async function run(options: Options): Promise<void> {
  keepHeapSmall();
  const client = new KubeClient(loadKubeConfig(options.kubeconfig, options.context));
  const { tlsServerCertsDir: folder } = options;
  const [log, signal, registry] = [jsonLogger(options.logLevel), shutdownSignal(), new Registry()];
  const { exchange, about, start } = stsService(client, options, log);
  const watching = new AbortController();
  setMaxListeners(0, watching.signal);

  let hasStarted = false;
  const https = folder ? readCertificate(folder) : undefined;
  const app = probedServer(log, registry, () => hasStarted && !signal.aborted, {
    https,
    onMalformedUrl: refuseMalformedUrl,
  });
  addRoutes(app, { exchange, about, hasStarted: () => hasStarted, registry, log });
  await listenHttp(app, options, log);
  if (folder) keepCertificateCurrent(app, folder, log);
  await Promise.race([start(watching.signal), aborted(signal)]);
  hasStarted = !signal.aborted;

  await aborted(signal);
  // A Service sends requests for a moment after its pod was told to stop.
  await sleep(options.shutdownDelay ?? 0);
  await app.close();
  watching.abort();
}
