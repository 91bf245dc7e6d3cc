import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { loadAll } from 'js-yaml';
import { newCa } from '../support/certificates.ts';
import { MARKER, newKeys, newSecret } from '../support/manifests.ts';
import { pool, SimulatedPods } from '../support/fakes/simulated-pods.ts';

const [oldCa, nextCa] = [newCa(), newCa()];
const certificateOf = (ca, ...trusted) => ({
  ...ca.issue('*.prod-hl.ns.svc.cluster.local').files,
  ...(trusted.length > 0 && { 'ca.crt': trusted.map(({ pem }) => pem).join('') }),
});
const TLS = { tls: { mode: 'external', secretName: 'tls', enableInternodeHttps: true } };
const RPC = { rpcSecret: { name: 'rpc', key: 'value' } };
const RPC_IN_ENV = { env: [{ name: 'RUSTFS_RPC_SECRET', valueFrom: { secretKeyRef: RPC.rpcSecret } }] };
const firstCertificate = certificateOf(oldCa);

function running(spec) {
  const secrets = { root: newKeys(), rpc: { value: newSecret() }, tls: firstCertificate };
  const world = new SimulatedPods({ credsSecret: { name: 'root' }, pools: [pool('a'), pool('b')], ...spec }, secrets);
  world.run(5);
  assert.equal(world.status.phase, 'Ready');
  return world;
}

const isReady = (pod) => !pod.metadata.deletionTimestamp && pod.status?.conditions?.[0].status === 'True';
const volumesOf = (pod) => pod.spec.containers[0].env.find(({ name }) => name === 'RUSTFS_VOLUMES').value;

/** How the pods were replaced after `change`. */
function restart(world, change) {
  const [since, servers] = [world.seconds, world.pods.length];
  change(world);
  const history = world.run();
  assert.equal(world.status.phase, 'Ready', world.status.message);
  const isOld = (pod) => pod.born <= since;
  if (world.pods.every(isOld)) return 'not at all';
  assert.ok(!world.pods.some(isOld), 'some pods were not replaced');
  if (history.every((pods) => pods.every(isOld) || !pods.some(isOld))) return 'together';
  return history.every((pods) => pods.filter(isReady).length >= servers - 1) ? 'one at a time' : 'several at a time';
}

const edit = (change) => (world) => Object.assign(world.spec, change);
const newRootKey = (world) => world.setSecret('root', newKeys());
const newRpcSecret = (world) => world.setSecret('rpc', { value: newSecret() });
const newCertificate =
  (...cas) =>
  (world) =>
    world.setSecret('tls', certificateOf(...cas));

const CHANGES = [
  ['a new root key', {}, newRootKey, 'together'],
  ['a new root key beside an RPC secret', RPC, newRootKey, 'one at a time'],
  ['a first RPC secret', {}, edit(RPC), 'together'],
  ['a new RPC secret', RPC, newRpcSecret, 'together'],
  ['a new RPC secret that env names', RPC_IN_ENV, newRpcSecret, 'together'],
  ['TLS turned on', {}, edit(TLS), 'together'],
  ['TLS turned off', TLS, (world) => delete world.spec.tls, 'together'],
  ['a renewed certificate', TLS, newCertificate(oldCa), 'one at a time'],
  ['a new CA', TLS, newCertificate(nextCa), 'together'],
  ['a new CA that only the new pods would trust', TLS, newCertificate(nextCa, oldCa, nextCa), 'together'],
  ['a new pool', {}, edit({ pools: [pool('a'), pool('b'), pool('c', 2)] }), 'together'],
  ['a new image', {}, edit({ image: 'rustfs/rustfs:1.0.2' }), 'one at a time'],
  ['an image that is no longer named', { image: 'mine:1' }, (world) => delete world.spec.image, 'not at all'],
  ['no disruption budget', {}, edit({ disablePodDisruptionBudget: true }), 'not at all'],
];
for (const [what, spec, change, how] of CHANGES)
  test(`for ${what}, the servers restart ${how}`, () => assert.equal(restart(running(spec), change), how));

test('a CA that is first trusted, then used, then dropped never stops all servers, unless the steps overlap', () => {
  const steps = [newCertificate(oldCa, oldCa, nextCa), newCertificate(nextCa, oldCa, nextCa), newCertificate(nextCa)];
  const patient = running(TLS);
  assert.deepEqual(
    steps.map((step) => restart(patient, step)),
    Array(3).fill('one at a time'),
  );
  const hasty = running({ ...TLS, pools: [pool('a')] });
  steps[0](hasty);
  hasty.run(3);
  assert.equal(restart(hasty, steps[1]), 'together');
});

test('nothing restarts onto a certificate that its CA did not sign, or onto the public default key', () => {
  const cases = [
    [newCertificate(nextCa, oldCa), /is not signed by ca.crt in Secret tls/],
    [
      (world) => world.setSecret('root', { accesskey: 'admin', secretkey: 'rustfsadmin\n' }),
      /"secretkey" in Secret root is RustFS's public default/,
    ],
  ];
  for (const [change, message] of cases) {
    const world = running(TLS);
    const before = structuredClone(world.pods);
    change(world);
    world.run(5);
    assert.match(world.status.message, message);
    assert.deepEqual([world.status.phase, world.pods], ['Failed', before]);
  }
  const fresh = new SimulatedPods(
    { credsSecret: { name: 'root' }, pools: [pool('a')] },
    { root: { accesskey: 'rustfsadmin', secretkey: 'x' } },
  );
  assert.deepEqual([fresh.sync().reason, fresh.of('StatefulSet')], ['InvalidSecret', []]);
});

const UNSCHEDULABLE = {
  conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: 'no node fits' }],
};
const waiting = (reason, message, lastState) => ({
  containerStatuses: [{ name: 'rustfs', state: { waiting: { reason, message } }, lastState }],
});
const crashing = (message) =>
  waiting('CrashLoopBackOff', 'back-off', { terminated: { reason: 'Error', exitCode: 1, message } });

test('a new pool that cannot be placed stops nothing, runs no server, and can be mended or taken back', () => {
  for (const pools of [[pool('a')], [pool('a'), pool('b', 2)]]) {
    const world = running({ pools: [pool('a')] });
    const before = structuredClone(world.pods);
    world.trouble = (pod) => (pod.metadata.name === 'prod-b-3' ? UNSCHEDULABLE : undefined);
    world.spec.pools = [pool('a'), pool('b')];
    for (const servers of world.run(20)) assert.deepEqual(servers, before);
    assert.match(world.status.message, /pool b: pod prod-b-3: Unschedulable: no node fits; .*the others run as before/);
    assert.equal(restart(world, edit({ pools })), pools.length === 1 ? 'not at all' : 'together');
    assert.equal(world.pods.length, pools.length === 1 ? 4 : 6);
  }
});

test('a pod on a dead node does not keep the others stopped', () => {
  const world = running();
  world.pods[1].isOnDeadNode = true;
  newRootKey(world);
  world.run(15);
  assert.equal(world.pods.filter(isReady).length, 7);
  assert.match(world.status.message, /pod prod-a-1: Terminating: its node does not answer/);
});

test('a spec that breaks in the middle of a restart does not leave the servers stopped', () => {
  const world = running();
  newRootKey(world);
  world.tick();
  assert.deepEqual(
    world.of('StatefulSet').map(({ spec }) => spec.replicas),
    [0, 0],
  );
  world.spec.bukets = [];
  world.run(5);
  assert.deepEqual([world.status.reason, world.pods.filter(isReady).length], ['InvalidSpec', 8]);
});

test('a bad image takes down one server of one pool, says why, and is undone by the next edit', () => {
  const world = running();
  world.trouble = (pod) =>
    pod.spec.containers[0].image === 'typo' ? waiting('ImagePullBackOff', 'not found') : undefined;
  world.spec.image = 'typo';
  world.run();
  assert.deepEqual([world.status.reason, world.pods.filter(isReady).length], ['ServerStuck', 7]);
  assert.match(world.status.message, /pool a: pod prod-a-3: ImagePullBackOff: not found/);
  world.spec.image = 'rustfs/rustfs:1.0.0';
  world.run();
  assert.equal(world.status.phase, 'Ready');
});

test('a fix reaches a pool in which no server runs, although the first mended pod has no quorum', () => {
  const root = newKeys();
  const world = new SimulatedPods({ credsSecret: { name: 'root' }, image: 'bad', pools: [pool('a')] }, { root });
  const isBad = (pod) => pod.spec.containers[0].image === 'bad';
  world.trouble = (pod) =>
    isBad(pod)
      ? crashing(`starting\n[FATAL] cannot use ${root.secretkey}\nbye`)
      : world.pods.some(isBad)
        ? {}
        : undefined;
  world.run(5);
  assert.match(
    world.status.message,
    /pod prod-a-0 \(and 3 more\): Error, exit code 1: \[FATAL\] cannot use \[redacted\]$/,
  );
  assert.ok(!JSON.stringify([world.status, world.children]).includes(MARKER));
  world.spec.image = 'good';
  world.run();
  assert.equal(world.status.phase, 'Ready');
});

test('the store is checked again once the servers have restarted, and not before', () => {
  const world = running();
  const revision = () => world.of('ObjectStore')[0].spec.servers.revision;
  const before = revision();
  newRootKey(world);
  world.run(2);
  assert.equal(revision(), before);
  world.run();
  assert.notEqual(revision(), before);
});

/** The pods of an earlier release, before this one has seen them. */
function fromRelease() {
  const [tenant, ...sets] = loadAll(readFileSync(new URL('../fixtures/pools-0.1.0.yaml', import.meta.url), 'utf8'));
  const world = new SimulatedPods(tenant.spec, { root: { accesskey: 'admin', secretkey: 'first-secret' } });
  world.children = structuredClone(sets);
  world.sync = () => undefined;
  world.run(3);
  delete world.sync;
  return { world, sets };
}

test('an upgrade of ours changes no pod of a running pool, and says that the default image is newer', () => {
  const { world, sets } = fromRelease();
  assert.equal(
    restart(world, () => undefined),
    'not at all',
  );
  const fixed = ({ spec }) => [spec.template, spec.volumeClaimTemplates];
  assert.deepEqual(world.of('StatefulSet').map(fixed), sets.map(fixed));
  const { status, reason, message } = world.status.conditions.find(({ type }) => type === 'ImageCurrent');
  assert.deepEqual([status, reason], ['False', 'NewerImage']);
  assert.match(message, /keep rustfs\/rustfs:1.0.0-beta.10, and the default is now rustfs\/rustfs:1.0.1:/);

  assert.equal(
    restart(world, (it) => it.spec.pools.push(pool('c', 8))),
    'together',
  );
  assert.deepEqual(
    new Set(world.pods.map(({ spec }) => spec.containers[0].image)),
    new Set(['rustfs/rustfs:1.0.0-beta.10']),
  );
  world.spec.pools.push(pool('d', 2));
  assert.match(world.sync().message, /^spec.pools\[3\]: .*beta.10 gives every pool the first one's parity of 4/);
});

test('a root key that changed under an earlier release restarts its pods together', () => {
  assert.equal(restart(fromRelease().world, newRootKey), 'together');
});

test('pods that the operator left keep their image, and must fit the spec', () => {
  const { world } = fromRelease();
  world.children = [];
  for (const { metadata, spec } of world.pods) {
    delete metadata.annotations;
    spec.containers[0].image = 'rustfs/rustfs:1.0.0-rc.1';
  }
  world.spec.mountPath = '/mnt';
  assert.match(world.sync().message, /^spec.pools\[0\]: its pods run on .*\/data\/rustfs/);
  assert.deepEqual(world.children, []);
  delete world.spec.mountPath;
  world.sync();
  assert.deepEqual(
    world.of('StatefulSet').map(({ spec }) => [spec.replicas, spec.template.spec.containers[0].image]),
    Array(2).fill([4, 'rustfs/rustfs:1.0.0-rc.1']),
  );
});

const leave = (poolName, action = 'Start') => ({
  poolLifecycle: { decommissionRequests: [{ poolName, requestId: 'one', action }] },
});

test('a pool is emptied, leaves the servers, and only then may leave the spec', () => {
  const world = running(leave('b', 'Cancel'));
  Object.assign(world.spec, leave('a'));
  assert.equal(world.sync().reason, 'Decommissioning');
  const [{ volumes, ...request }] = world.of('ObjectStore')[0].spec.servers.decommission;
  assert.deepEqual([volumes, request], [volumesOf(world.pods[0]).split(' ')[0], { requestId: 'one', action: 'Start' }]);
  const tell = (phase) => {
    const progress = { objectsMigrated: 12, bytesMigrated: 34, objectsFailed: 0, bytesFailed: 0 };
    world.of('ObjectStore')[0].status = { decommission: [{ volumes, requestId: 'one', phase, progress }] };
  };
  tell('Running');
  assert.match(world.sync().message, /pool a: 12 objects have moved/);
  world.spec.pools = [pool('b')];
  assert.equal(world.sync().reason, 'PoolChangeRefused');
  world.spec.pools = [pool('a'), pool('b')];
  tell('Failed');
  assert.deepEqual([world.sync().phase, world.status.pools[0].lifecycleState], ['Failed', 'DecommissionFailed']);

  tell('Complete');
  world.sync();
  // From here on neither the worker nor the request is there to tell.
  world.of('ObjectStore')[0].status = {};
  delete world.spec.poolLifecycle;
  assert.equal(
    restart(world, () => undefined),
    'together',
  );
  assert.deepEqual(
    world.pods.map((pod) => volumesOf(pod).includes('prod-a')),
    Array(4).fill(false),
  );
  const { lifecycleState, decommission, servers } = world.status.pools[0];
  assert.deepEqual([lifecycleState, decommission.progress.objectsMigrated, servers], ['Decommissioned', 12, 0]);
  assert.equal(restart(world, edit({ pools: [pool('b')] })), 'not at all');
  assert.deepEqual(
    world.children.filter(({ metadata }) => metadata.name === 'prod-a'),
    [],
  );
});

test('a pool that RustFS refuses to start with, as already emptied, leaves too', () => {
  const world = running();
  const [volumes] = volumesOf(world.pods[0]).split(' ');
  const refusal = crashing(`[FATAL] pool(1) = ${volumes} is decommissioned, please remove from server command line`);
  world.trouble = (pod) => (volumesOf(pod).includes(volumes) ? refusal : undefined);
  world.run();
  assert.deepEqual([world.status.phase, world.pods.length], ['Ready', 4]);
});

test("an emptied pool's name is not used again while its claims exist", () => {
  const world = running();
  const [{ metadata, spec }] = world.of('StatefulSet')[0].spec.volumeClaimTemplates;
  world.claims = [{ kind: 'PersistentVolumeClaim', metadata: { ...metadata, name: 'vol-0-prod-a-0' }, spec }];
  const [volumes] = volumesOf(world.pods[0]).split(' ');
  world.of('ObjectStore')[0].status = { decommission: [{ volumes, requestId: 'one', phase: 'Complete' }] };
  world.run();
  world.of('ObjectStore')[0].status = {};
  const runWith = (...names) => {
    Object.assign(world.spec, { pools: names.map((name) => pool(name)), poolLifecycle: undefined });
    world.run();
    return [world.status.phase, world.pods.length];
  };
  assert.deepEqual(
    [runWith('b'), runWith('b', 'a')],
    [
      ['Ready', 4],
      ['Failed', 4],
    ],
  );
  assert.match(world.status.message, /claims of the decommissioned pool a still exist/);
  world.claims = [];
  assert.deepEqual(
    [runWith('b'), runWith('b', 'a')],
    [
      ['Ready', 4],
      ['Ready', 8],
    ],
  );
});

test('a request waits until the pool that is to take the objects has joined', () => {
  const world = running({ pools: [pool('a')] });
  Object.assign(world.spec, { pools: [pool('a'), pool('b')] }, leave('a'));
  const requests = () => world.of('ObjectStore')[0].spec.servers.decommission.length;
  world.run(2);
  assert.equal(requests(), 0);
  world.run();
  assert.equal(requests(), 1);
});
