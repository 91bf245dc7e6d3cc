import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Exchange, type StsOptions } from '../../sts/exchange.ts';
import { addRoutes, onMalformedUrl } from '../../sts/routes.ts';
import { KubeClient, loadKubeConfig } from '../../kube/client.ts';
import type { ClusterOptions } from '../../kube/live.ts';
import { httpProcess } from '../serving/http.ts';
import { aborted, keepHeapSmall, type ListenerOptions } from '../serving/process.ts';

type Options = ListenerOptions & ClusterOptions & StsOptions & { shutdownDelay?: number };

export async function run(options: Options): Promise<void> {
  keepHeapSmall();
  const client = new KubeClient(loadKubeConfig(options.kubeconfig, options.context));
  let hasStarted = false;
  const { app, log, registry, signal, start } = httpProcess({ ...options, onMalformedUrl }, () => hasStarted);
  const exchange = new Exchange(client, options, log);
  addRoutes(app, { exchange, hasStarted: () => hasStarted, registry, log });
  await start();
  const watching = new AbortController();
  setMaxListeners(0, watching.signal);
  await Promise.race([exchange.start(watching.signal, log), aborted(signal)]);
  hasStarted = !signal.aborted;

  await aborted(signal);
  // A Service sends requests for a moment after its pod was told to stop.
  await sleep(options.shutdownDelay ?? 0);
  await app.close();
  watching.abort();
}
