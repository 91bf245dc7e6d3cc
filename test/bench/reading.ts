// Reading a whole server, beside MinIO's own exports.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { toYaml } from '../../text/yaml.ts';
import { newKeys, resource, secret } from '../support/manifests.ts';
import { CLI, eventually, mustRun, tempDir, tempFile, tenantry } from '../support/processes.ts';
import { behindProxy } from '../support/programs/proxy.ts';
import { backendFor, startMinio } from '../support/programs/servers.ts';
import { tool } from '../support/tools.ts';
import { startWorld } from '../support/world.ts';
import { atMost, duration, medians, range, within } from './measure.ts';

const LONG = 900_000;
const RESYNC_MS = 60_000;
const RULES = [{ id: 'old', expiration: { days: 30 } }];
const bucketAt = (index) => ({ name: `bucket-${index}`, anonymous: 'Download', lifecycle: { rules: RULES } });
const BUCKETS = range(1000).map(bucketAt);

function mcExport({ endpoint, keys }, what) {
  const env = { MC_HOST_s: endpoint.replace('//', `//${keys.accesskey}:${keys.secretkey}@`), MC_UPDATE: 'off' };
  const cwd = tempDir();
  return () => mustRun(tool('mc'), ['--config-dir', cwd, 'admin', 'cluster', what, 'export', 's'], { env, cwd });
}

function importOf({ external, keys }, pattern) {
  const env = { AWS_ACCESS_KEY_ID: keys.accesskey, AWS_SECRET_ACCESS_KEY: keys.secretkey };
  const args = ['import', '--backend', 'minio', '--endpoint', external.endpoint];
  return async () => assert.match((await tenantry(args, { env })).stdout, pattern);
}

const tenantOn = ({ external }, buckets) =>
  resource('Tenant', 'bench', 'prod', { external, credsSecret: { name: 'root' }, buckets });

function commandsOn(server) {
  const file = tempFile('tenant.yaml', toYaml(secret('bench', 'root', server.keys), tenantOn(server, BUCKETS)));
  const saying = (command, pattern) => async () => assert.match((await tenantry([command, file])).stdout, pattern);
  return {
    apply: saying('apply', /^Applied: 1000 changed/m),
    plan: saying('plan', /^No changes. Items that already match: 1000/m),
    import: importOf(server, /name: bucket-999\n/),
    audit: saying('audit', /^Findings: 1000\./m),
  };
}

export async function* reading() {
  const minio = await startMinio();
  const proxy = await behindProxy(minio);
  const [direct, counted, names] = [commandsOn(minio), commandsOn(proxy), ['plan', 'import', 'audit']];
  await direct.apply();
  const starting = () => tenantry(['validate', tempFile('tenant.yaml', toYaml(tenantOn(minio, [])))]);
  const [mcMs, startMs, ...times] = await medians(
    mcExport(minio, 'bucket'),
    starting,
    ...names.map((name) => direct[name]),
  );
  yield within(undefined, 'start-up: `validate` of an empty Tenant', startMs, '`mc admin cluster bucket export`', mcMs);
  for (const [index, name] of names.entries()) {
    yield within(4, `\`${name}\`: 1,000 buckets`, times[index], '`mc admin cluster bucket export`', mcMs);
    proxy.clear();
    await counted[name]();
    yield atMost(20, 'the same', proxy.lines().length);
  }

  const others = await startMinio();
  const [startUpMs] = await medians(importOf(others, /kind: Tenant/));
  const { identities } = backendFor(others);
  await pLimit(16).map(range(500), async (index) => {
    await identities.writeUser({ accessKey: `user-${index}`, secretKey: newKeys().secretkey });
    await identities.attachPolicies(`user-${index}`, ['readwrite']);
  });
  const [iamMs, importMs] = await medians(mcExport(others, 'iam'), importOf(others, /accessKey: user-499\n/));
  yield { work: '`import` of an empty server', measured: duration(startUpMs) };
  yield within(3, '`import`: 500 users, less that', importMs - startUpMs, '`mc admin cluster iam export`', iamMs);
}

/** A Tenant has at most 2,500 entries, so these are resources of their own. */
export async function* readingMore() {
  const minio = await startMinio();
  const store = resource('ObjectStore', 'bench', 'prod', { ...minio.external, credsSecret: { name: 'root' } });
  const buckets = range(10_000)
    .map(bucketAt)
    .map((spec) => resource('Bucket', 'bench', spec.name, { ...spec, naming: 'Exact', storeRef: { name: 'prod' } }));
  const file = tempFile('store.yaml', toYaml(secret('bench', 'root', minio.keys), store, ...buckets));
  await mustRun(process.execPath, [CLI, 'apply', file, '--timeout=15m']);
  const [mcMs, planMs] = await medians(mcExport(minio, 'bucket'), async () =>
    assert.match((await tenantry(['plan', file])).stdout, /^No changes. Items that already match: 10000/m),
  );
  yield within(2.5, '`plan`: 10,000 buckets', planMs, '`mc admin cluster bucket export`', mcMs);
}

export async function* resync() {
  const [minio, world] = await Promise.all([
    startMinio(),
    startWorld({ host: 'builtin', env: { CLUSTER_ID: 'bench' } }),
  ]);
  const proxy = await behindProxy(minio);
  const space = await world.space(proxy);
  await world.kube.ready(await world.kube.apply(space.tenant({ buckets: BUCKETS })), LONG);
  const reconciles = () => world.counter(/^tenantry_reconciles_total\{kind="Bucket"/);
  const before = await reconciles();
  // Until then, the resync may have an export from before the last of them was made.
  await sleep(RESYNC_MS);
  proxy.clear();
  await sleep(2 * RESYNC_MS);
  const lines = proxy.lines();
  assert.ok((await reconciles()) - before >= 2 * BUCKETS.length);
  const ofBuckets = lines.filter((line) => /^GET \/ |bucket-/.test(line)).length;
  yield {
    ...atMost(20, 'one resync of 1,000 Buckets at rest', lines.length / 2),
    result: `${ofBuckets / 2} about buckets`,
  };
}

export async function* revoking() {
  const [minio, world] = await Promise.all([
    startMinio(),
    startWorld({ host: 'builtin', env: { CLUSTER_ID: 'bench' } }),
  ]);
  const { kube } = world;
  const space = await world.space(minio);
  await kube.ready(await kube.apply(space.store(), space.item('Bucket', 'data')));
  const keys = range(100).map((index) =>
    space.item('AccessKey', `key-${index}`, { grants: [{ bucketRef: { name: 'data' }, access: 'Read' }] }),
  );
  const all = (act, isDone) => async () => {
    await pLimit(8).map(keys, act);
    await eventually(async () => isDone(await kube.list('AccessKey', space.name)), LONG, 200);
  };
  const [makingMs, revokingMs] = await medians(
    all(
      (key) => kube.apply(key),
      (listed) => listed.every(({ status }) => status?.phase === 'Ready'),
    ),
    all(
      (key) => kube.delete(key),
      (listed) => listed.length === 0,
    ),
  );
  assert.equal((await backendFor(minio).identities.listUsers()).size, 0);
  yield within(1, 'revoking 100 keys', revokingMs, 'making them', makingMs);
}
