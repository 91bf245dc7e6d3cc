import { Histogram } from 'prom-client';
import type { ComposeOptions } from '../../functions/compose/observed.ts';
import { addHooks } from '../../functions/metacontroller/routes.ts';
import { httpProcess } from '../serving/http.ts';
import { aborted, type ListenerOptions } from '../serving/process.ts';

export async function run(options: ListenerOptions & ComposeOptions): Promise<void> {
  const { app, registry, signal, start } = httpProcess(options, () => true);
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
  addHooks(app, { openshift: options.openshift, clusterDomain: options.clusterDomain });
  await start();
  await aborted(signal);
  await app.close();
}
