import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { renderChart } from './chart.ts';
import { startCluster } from './cluster.ts';
import { startCrossplane, startMetacontroller } from './programs/hosts.ts';
import { MARKER, namespace, resource, secret, unique } from './manifests.ts';
import { eventually, startTenantry, stopAll } from './processes.ts';
import { OURS } from './programs/kube.ts';

/** With these, only an event can make the worker look again: a test that passes proves the wake-up. */
export const ONLY_EVENTS = { RESYNC: '1h', RETRY: '1h' };
export const QUICK = { RESYNC: '1s', RETRY: '300ms' };

const SEARCHED = [...OURS, 'Event', 'StatefulSet'];

/** A cluster with the chart's CRDs and RBAC, a host, and a worker under the chart's own account. */
export function startWorld(options) {
  // Programs that are left running would keep the test from ending.
  return buildWorld(options).catch((error) => stopAll().then(() => Promise.reject(error)));
}

async function buildWorld({
  host = process.env.TENANTRY_HOST ?? 'builtin',
  controllers = false,
  values = {},
  env = ONLY_EVENTS,
  nodeArgs,
} = {}) {
  const [kind, hookVersion = 'v2'] = host.split('-');
  const chart = renderChart({ host: kind, metacontroller: { hookVersion }, ...values });
  const cluster = await startCluster();
  const { kube } = cluster;
  await kube.installCrds(chart.filter((object) => object.kind === 'CustomResourceDefinition'));
  await kube.apply(...['tenantry-system', ...(values.watchNamespaces ?? [])].map((name) => namespace(name)));
  await kube.apply(...chart.filter((object) => object.kind === 'Namespace'));
  await kube.apply(...chart.filter((object) => /Role|ServiceAccount/.test(object.kind)));
  const programs = await ({ metacontroller: startMetacontroller, crossplane: startCrossplane }[kind]?.(
    cluster,
    chart,
  ) ?? []);
  // Crossplane deletes in the foreground, which takes the garbage collector.
  if (controllers || kind === 'crossplane') await cluster.startControllers();
  const kubeconfig = await cluster.kubeconfigOf('tenantry-system', 'tenantry-worker');

  const generatedKeys = new Set();
  await kube.watch(
    'Secret',
    ({ data }) => data?.AWS_SECRET_ACCESS_KEY && generatedKeys.add(atob(data.AWS_SECRET_ACCESS_KEY)),
  );

  const world = {
    ...{ cluster, kube, host: kind, programs },

    async startWorker(settings = env) {
      const worker = await startTenantry(
        ['worker'],
        { KUBECONFIG: kubeconfig, DRIVER: kind === 'builtin', ...settings },
        nodeArgs,
      );
      programs.push(worker);
      return worker;
    },

    /** Replaces the worker, unless it already has these settings. */
    async useWorker(settings = env) {
      if (world.worker?.running && world.settings === settings) return world.worker;
      await world.worker?.stop();
      return Object.assign(world, { settings, worker: await world.startWorker(settings) }).worker;
    },

    /** A new namespace with a server's root Secret, and builders for what goes into it. */
    async space(server, name = unique('ns')) {
      await kube.apply(namespace(name), secret(name, 'root', server.keys));
      const connection = { credsSecret: { name: 'root' } };
      return {
        name,
        tenant: (spec) => resource('Tenant', name, 'prod', { external: server.external, ...connection, ...spec }),
        store: (spec) => resource('ObjectStore', name, 'prod', { ...server.external, ...connection, ...spec }),
        item: (itemKind, itemName, spec) =>
          resource(itemKind, name, itemName, { name: itemName, storeRef: { name: 'prod' }, ...spec }),
      };
    },

    async counter(pattern, worker = world.worker) {
      const lines = (await worker.metrics()).split('\n').filter((line) => pattern.test(line));
      return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
    },

    /** Waits until the proxy has seen `resync` three more times, and fails on any write meanwhile. */
    async assertQuiet(space, proxy, resync) {
      let settled = -1;
      while (settled !== (settled = cluster.writes(space).length)) await sleep(500);
      proxy?.clear();
      // A scrape asks the server too.
      const before = proxy ? 0 : await world.counter(/^tenantry_reconciles_total/);
      await eventually(async () =>
        proxy ? proxy.lines(resync).length > 3 : (await world.counter(/^tenantry_reconciles_total/)) > before + 6,
      );
      assert.deepEqual(proxy?.writes() ?? [], []);
      // Crossplane applies every child on each of its own polls, changed or not.
      assert.deepEqual(
        cluster
          .writes(space)
          .slice(settled)
          .filter((line) => !line.startsWith('crossplane ')),
        [],
      );
    },

    async assertNoLeak() {
      const texts = [
        ...programs.map(({ output }) => output),
        world.worker?.running ? await world.worker.metrics() : '',
      ];
      for (const searched of SEARCHED) texts.push(JSON.stringify(await kube.list(searched)));
      const secrets = [MARKER, ...generatedKeys].flatMap((value) => [value, btoa(value)]);
      for (const text of texts)
        assert.equal(
          text.split('\n').find((line) => secrets.some((value) => line.includes(value))),
          undefined,
        );
      for (const { output } of programs) assert.doesNotMatch(output, /"msg":"(bug|hook failed|function failed)"/);
    },

    async stop() {
      await world.assertNoLeak().finally(stopAll);
    },
  };
  if (env) await world.useWorker();
  return world;
}

export const conditionOf = (status, type) => status.conditions.find((condition) => condition.type === type);
