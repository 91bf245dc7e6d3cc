// Events on several RustFS servers: none is lost to a target that is down, or to a server with old notifications.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { newKeys, resource } from '../../support/manifests.ts';
import { oneBucket } from '../../support/one-bucket.ts';
import { pool, SimulatedPods } from '../../support/fakes/simulated-pods.ts';
import { connect } from '../../../backends/connect.ts';
import { Inputs } from '../../../engine/loop/inputs.ts';
import { RECONCILERS } from '../../../engine/kinds/reconcilers.ts';
import { stopped } from '../../../functions/compose/servers/stages.ts';
import { compose } from '../../../functions/compose/compose.ts';

const webhook = { endpoint: 'http://indexer.search:8080/s3' };
const notifications = [{ target: 'hook', events: ['s3:ObjectCreated:*'] }];

function running(spec) {
  const whole = { pools: [pool('a')], credsSecret: { name: 'root' }, ...spec };
  const cluster = new SimulatedPods(whole, { root: newKeys() });
  cluster.run();
  return cluster;
}

test("a pool's event targets queue on its first volume, unless they say otherwise or cannot", async () => {
  const eventTargets = [
    { name: 'a', webhook },
    { name: 'b', webhook, queueDir: '/queue' },
    { name: 'c', webhook, adopt: true },
    { name: 'd', mqtt: { broker: 'tcp://mqtt:1883', topic: 't', qos: 0 } },
  ];
  const backend = connect({ backend: 'rustfs', endpoint: 'http://storage' }, {});
  function queuesOf(spec) {
    const [store] = running(spec).of('ObjectStore');
    const context = { backend, inputs: new Inputs(), mode: {}, store };
    const resolving = eventTargets.map((entry) => RECONCILERS.EventTarget.resolve({ spec: entry }, context));
    return Promise.all(resolving).then((targets) => targets.map(({ values }) => values.queueDir || undefined));
  }
  assert.deepEqual(await queuesOf({}), ['/data/rustfs0/.rustfs.sys', '/queue', undefined, undefined]);
  assert.equal((await queuesOf({ mountPath: '/disks/' }))[0], '/disks/rustfs0/.rustfs.sys');
  const external = { backend: 'rustfs', endpoint: 'http://storage' };
  assert.equal((await queuesOf({ pools: undefined, external }))[0], undefined);
});

test('servers go on allowing a target that has left the spec, since it is retained and buckets may name it', () => {
  const cluster = running({ eventTargets: [{ name: 'a', webhook }] });
  const templateOf = () => cluster.of('StatefulSet')[0].spec.template;
  const before = templateOf();
  delete cluster.spec.eventTargets;
  cluster.run();
  assert.deepEqual(templateOf(), before);

  cluster.spec.eventTargets = [{ name: 'b', webhook: { endpoint: 'http://audit:80/' } }];
  cluster.run();
  const { value } = templateOf().spec.containers[0].env.find(({ name }) => name === 'RUSTFS_OUTBOUND_ALLOW_ORIGINS');
  assert.equal(value, 'http://audit,http://indexer.search:8080');
});

async function onServers(count) {
  const bucket = await oneBucket('storage', { notifications });
  const { world, server } = bucket;
  server.count = count;
  world.restart();
  world.apply('EventTarget', 'storage', 'hook', { webhook });
  await world.reconcile('hook', 0);
  return { ...bucket, loadedByOthers: () => server.admin.notificationsOnOthers.get('data') ?? '' };
}

test('every server follows a change to notifications, and their removal, with no restart', async () => {
  const { world, apply, reconcile, loadedByOthers } = await onServers(4);
  assert.equal(await reconcile(), undefined);
  assert.match(loadedByOthers(), /:hook:/);
  const writes = world.writes.length;
  await reconcile();
  assert.equal(world.writes.length, writes);

  apply({});
  assert.equal(await reconcile(), undefined);
  assert.doesNotMatch(loadedByOthers(), /:hook:/);
});

test('a change to a target, which makes servers skip a reload that is due, asks for it again', async () => {
  const { world, reconcile } = await onServers(4);
  await reconcile();
  world.apply('EventTarget', 'storage', 'other', { webhook });
  await world.reconcile('other', 0);
  const lines = world.writes.flatMap(({ line }) => /set-config-kv|target\/notify/.exec(line) ?? []);
  assert.deepEqual(lines, ['target/notify', 'set-config-kv', 'target/notify', 'set-config-kv']);
});

test('a single server is not made to reload', async () => {
  const { world, reconcile } = await onServers(1);
  assert.equal(await reconcile(), undefined);
  assert.ok(!world.writes.some(({ line }) => line.includes('set-config-kv')));
});

test('a Bucket is not Ready until the reload has been asked for, though the server shows the change', async () => {
  const { reconcile, intercept, loadedByOthers, status } = await onServers(4);
  intercept(/set-config-kv/, () => ({ status: 503, headers: {}, body: Buffer.alloc(0) }), 2);
  await reconcile();
  assert.deepEqual([status().phase, loadedByOthers()], ['Pending', '']);
  await reconcile();
  await reconcile();
  assert.equal(status().phase, 'Ready');
  assert.match(loadedByOthers(), /:hook:/);
});

test('a pause in the middle of a restart does not leave the servers stopped', () => {
  const cluster = running({});
  const [set] = cluster.of('StatefulSet');
  const tenant = resource('Tenant', set.metadata.namespace, 'prod', cluster.spec);
  tenant.metadata.annotations = { 'tenantry.dev/paused': 'true' };
  const { children } = compose({ tenant, children: [stopped(set)], related: [] }, new Date());
  assert.equal(children[0].spec.replicas, set.spec.replicas);
});
