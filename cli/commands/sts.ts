import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Registry } from 'prom-client';
import { Exchange } from '../../sts/exchange.ts';
import { Roles } from '../../sts/roles.ts';
import { addRoutes, refuseMalformedUrl } from '../../sts/routes.ts';
import { Sessions } from '../../sts/sessions.ts';
import { Shares } from '../../sts/shares.ts';
import { Signatures } from '../../sts/signatures.ts';
import { KubeClient, loadKubeConfig } from '../../kube/client.ts';
import type { ClusterOptions } from '../../kube/live.ts';
import { keepCertificateCurrent, readCertificate } from '../serving/certificate.ts';
import { listenHttp, probedServer } from '../serving/http.ts';
import { aborted, jsonLogger, keepHeapSmall, shutdownSignal, type ListenerOptions } from '../serving/process.ts';
import { reviewTrial } from '../../sts/review.ts';
import type { About } from '../../schemas/keys/sts.ts';
import { Reach } from '../../sts/reach.ts';

interface Options extends ListenerOptions, ClusterOptions {
  stsNamespace: string;
  watchNamespaces?: string[];
  namespaceRate: number;
  tlsServerCertsDir?: string;
  shutdownDelay?: number;
  requestTimeout: number;
}

export async function run(options: Options): Promise<void> {
  keepHeapSmall();
  const config = loadKubeConfig(options.kubeconfig, options.context);
  const { tlsServerCertsDir: folder, stsNamespace: namespace, watchNamespaces = [] } = options;
  const [client, log, signal, registry] = [
    new KubeClient(config),
    jsonLogger(options.logLevel),
    shutdownSignal(),
    new Registry(),
  ];
  const watching = new AbortController();
  setMaxListeners(0, watching.signal);
  const [signatures, roles] = [new Signatures(client), new Roles(client, namespace, watchNamespaces, log)];
  const [shares, sessions] = [new Shares(options.namespaceRate), new Sessions(options.requestTimeout)];
  const exchange = new Exchange({ client, signatures, shares, roles, sessions });

  const mayReview = reviewTrial(client);
  const reach = new Reach((server) => sessions.answers(server));
  const about = async (): Promise<About> => ({
    namespace,
    watched: watchNamespaces,
    mayReviewTokens: await mayReview(),
    reaches: await reach.of(roles.servers()),
  });

  let hasStarted = false;
  const https = folder ? readCertificate(folder) : undefined;
  const app = probedServer(log, registry, () => hasStarted && !signal.aborted, {
    https,
    onMalformedUrl: refuseMalformedUrl,
  });
  addRoutes(app, { exchange, about, hasStarted: () => hasStarted, registry, log });
  await listenHttp(app, options, log);
  if (folder) keepCertificateCurrent(app, folder, log);
  if (!(await signatures.load()))
    log.warn('cannot read /openid/v1/jwks of the API server: until it can, all pods share a low rate');
  await Promise.race([roles.start(watching.signal), aborted(signal)]);
  hasStarted = !signal.aborted;

  await aborted(signal);
  // A Service sends requests for a moment after its pod was told to stop.
  await sleep(options.shutdownDelay ?? 0);
  await app.close();
  watching.abort();
}
