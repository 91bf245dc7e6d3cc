import assert from 'node:assert/strict';
import { test } from 'node:test';
import { newKeys, newSecret } from '../support/manifests.ts';
import { pool, SimulatedPods } from '../support/fakes/simulated-pods.ts';

const [ROOT, RPC] = ['prod-generated-root', 'prod-generated-rpc'];
const SERVERS = { pools: [pool('a')] };

function secretsUsedBy(cluster) {
  const variables = cluster.of('StatefulSet').flatMap(({ spec }) => spec.template.spec.containers[0].env);
  return [...new Set(variables.flatMap(({ valueFrom }) => valueFrom?.secretKeyRef.name ?? []))];
}

const requestIn = (cluster) => cluster.of('ObjectStore')[0]?.spec.servers?.generate;
const fewestServers = (history) => Math.min(...history.map((pods) => pods.length));

/** The Tenant is deleted and applied again. Its volumes and Secrets stay. */
function makeAgain(cluster, spec = cluster.spec) {
  const [{ metadata, spec: claim }] = cluster.of('StatefulSet')[0].spec.volumeClaimTemplates;
  cluster.claims = [{ kind: 'PersistentVolumeClaim', metadata: { ...metadata, name: 'vol-0-prod-a-0' }, spec: claim }];
  Object.assign(cluster, { spec, children: [], pods: [], status: undefined }).run();
}

function generated(spec = SERVERS) {
  const cluster = new SimulatedPods(spec, { [ROOT]: newKeys(), [RPC]: { secret: newSecret() }, own: newKeys() });
  cluster.run();
  assert.equal(cluster.status.phase, 'Ready');
  return cluster;
}

test('no volume is claimed until both Secrets exist, and then the status says to back them up', () => {
  const cluster = new SimulatedPods(SERVERS);
  for (const [name, awaited] of [
    [ROOT, ['root', 'rpc']],
    [RPC, ['rpc']],
  ]) {
    cluster.run();
    assert.deepEqual([cluster.children.length, requestIn(cluster)], [1, { secrets: awaited, pools: ['a'] }]);
    cluster.setSecret(name, { ...newKeys(), secret: newSecret() });
  }
  cluster.run();
  assert.deepEqual(
    [cluster.status.phase, secretsUsedBy(cluster), requestIn(cluster)],
    ['Ready', [ROOT, RPC], undefined],
  );
  const { message } = cluster.status.conditions.find(({ type }) => type === 'SecretsGenerated');
  assert.match(message, new RegExp(`^back up .* ${ROOT} and ${RPC}`));
});

test('a new root key, in the generated Secret or in another, restarts the servers one at a time', () => {
  const cluster = generated();
  const changes = [
    [() => cluster.setSecret(ROOT, newKeys()), [ROOT, RPC]],
    [() => (cluster.spec = { ...SERVERS, credsSecret: { name: 'own' } }), ['own', RPC]],
    [() => (cluster.spec = SERVERS), [ROOT, RPC]],
  ];
  for (const [change, used] of changes) {
    const before = cluster.seconds;
    change();
    assert.equal(fewestServers(cluster.run()), 4);
    assert.deepEqual([cluster.status.phase, secretsUsedBy(cluster)], ['Ready', used]);
    assert.ok(cluster.pods.every(({ born }) => born > before));
  }
});

test('a pool that is added has the same Secrets', () => {
  const cluster = generated();
  cluster.spec = { pools: [pool('a'), pool('b')] };
  cluster.run();
  assert.deepEqual([cluster.status.phase, cluster.pods.length, secretsUsedBy(cluster)], ['Ready', 8, [ROOT, RPC]]);
});

test('a Tenant that is made again finds its Secrets, even if a restore dropped the annotations of its claims', () => {
  const cluster = generated();
  makeAgain(cluster);
  assert.deepEqual([cluster.status.phase, secretsUsedBy(cluster)], ['Ready', [ROOT, RPC]]);
  delete cluster.claims[0].metadata.annotations;
  Object.assign(cluster, { children: [], pods: [] }).run();
  assert.deepEqual([cluster.status.phase, secretsUsedBy(cluster)], ['Ready', [ROOT, RPC]]);
});

for (const servers of [pool('a'), pool('a', 1, 1)]) {
  test(`volumes of ${servers.servers} servers whose Secrets are lost get neither a new key nor the public one`, () => {
    const cluster = generated({ pools: [servers] });
    for (const name of [ROOT, RPC]) cluster.secrets.delete(name);
    for (const step of [() => cluster.run(), () => makeAgain(cluster)]) {
      step();
      assert.match(cluster.status.message, new RegExp(`${ROOT} is gone.*restore it, or set spec.credsSecret`));
      assert.deepEqual([requestIn(cluster), secretsUsedBy(cluster)[0]], [undefined, ROOT]);
    }
    makeAgain(cluster, { ...cluster.spec, credsSecret: { name: 'own' } });
    assert.deepEqual([cluster.status.phase, secretsUsedBy(cluster)], ['Ready', ['own']]);
  });
}

test('servers and volumes that never had generated Secrets get none, and are not started with the public key', () => {
  const single = { pools: [pool('a', 1, 1)] };
  const cluster = new SimulatedPods({ ...single, credsSecret: { name: 'own' } }, { own: newKeys() });
  cluster.run();
  cluster.spec = single;
  cluster.run();
  assert.deepEqual([cluster.status.reason, secretsUsedBy(cluster)], ['NoRootCredentials', ['own']]);
  makeAgain(cluster);
  assert.deepEqual([cluster.status.reason, cluster.pods, requestIn(cluster)], ['NoRootCredentials', [], undefined]);
});

test('several servers are not restarted, or started on old volumes, without a secret to trust each other by', () => {
  const cluster = new SimulatedPods({ ...SERVERS, credsSecret: { name: 'own' } }, { own: newKeys() });
  cluster.run();
  cluster.spec = SERVERS;
  cluster.run();
  assert.deepEqual([cluster.status.reason, secretsUsedBy(cluster)], ['NoRootCredentials', ['own']]);
  makeAgain(cluster);
  assert.deepEqual(
    [cluster.status.reason, cluster.children.some(({ kind }) => /Set|Store/.test(kind))],
    ['NoRootCredentials', false],
  );
});

test('servers keep their Secrets when claims without annotations are all that is left beside their pods', () => {
  const cluster = generated({ pools: [pool('a', 1, 1)] });
  makeAgain(cluster);
  delete cluster.claims[0].metadata.annotations;
  cluster.secrets.delete(ROOT);
  cluster.children = [];
  assert.equal(cluster.sync().reason, 'SecretNotFound');
  cluster.setSecret(ROOT, newKeys());
  cluster.run();
  assert.deepEqual([cluster.status.phase, secretsUsedBy(cluster)], ['Ready', [ROOT, RPC]]);
});

test('a server whose claims lost their annotations waits until its root key is restored', () => {
  const cluster = generated({ pools: [pool('a', 1, 1)] });
  makeAgain(cluster);
  delete cluster.claims[0].metadata.annotations;
  cluster.secrets.clear();
  Object.assign(cluster, { children: [], pods: [] }).run();
  assert.deepEqual([cluster.status.reason, cluster.pods], ['NoRootCredentials', []]);
  cluster.setSecret(ROOT, newKeys());
  cluster.setSecret(RPC, { secret: newSecret() });
  cluster.run();
  assert.deepEqual([cluster.status.phase, secretsUsedBy(cluster)], ['Ready', [ROOT, RPC]]);
});

test('a Tenant that is made again waits for its RPC secret too', () => {
  const cluster = generated();
  cluster.secrets.delete(RPC);
  makeAgain(cluster);
  assert.match(cluster.status.message, new RegExp(RPC));
  assert.equal(cluster.status.reason, 'SecretNotFound');
});

test('half a root key in env never puts servers on the public secret key', () => {
  const env = [{ name: 'RUSTFS_ACCESS_KEY', value: 'admin' }];
  for (const [servers, phase] of [
    [pool('a'), 'Failed'],
    [pool('a', 1, 1), 'Ready'],
  ]) {
    const cluster = generated({ pools: [servers] });
    cluster.spec = { pools: [servers], env };
    cluster.run();
    assert.deepEqual([cluster.status.phase, secretsUsedBy(cluster)], [phase, [ROOT, RPC]]);
  }
});

const WITH_RPC = { ...SERVERS, rpcSecret: { name: 'rpc', key: 'secret' } };

test('a new Tenant with an RPC secret of its own gets a generated root key', () => {
  const cluster = new SimulatedPods(WITH_RPC, { rpc: { secret: newSecret() } });
  cluster.run();
  assert.deepEqual([cluster.of('StatefulSet'), requestIn(cluster).secrets], [[], ['root']]);
  cluster.setSecret(ROOT, newKeys());
  cluster.run();
  assert.deepEqual([cluster.status.phase, secretsUsedBy(cluster)], ['Ready', [ROOT, 'rpc']]);
});

test('no new server starts with the public key, however it would come by it', () => {
  const single = { pools: [pool('a', 1, 1)] };
  const secrets = { rpc: { secret: newSecret() }, known: { accesskey: 'admin', secretkey: 'rustfsadmin' } };
  const accessKey = { name: 'RUSTFS_ACCESS_KEY', value: 'admin' };
  const absent = { secretKeyRef: { name: 'absent', key: 'key', optional: true } };
  for (const [spec, reason] of [
    [{ ...single, env: [accessKey] }, 'NoRootCredentials'],
    [{ ...WITH_RPC, env: [accessKey] }, 'NoRootCredentials'],
    [{ ...single, env: [accessKey, { name: 'RUSTFS_SECRET_KEY', value: '' }] }, 'NoRootCredentials'],
    [{ ...single, env: [accessKey, { name: 'RUSTFS_SECRET_KEY', valueFrom: absent }] }, 'NoRootCredentials'],
    [{ ...single, credsSecret: { name: 'known' } }, 'InvalidSecret'],
    [{ ...WITH_RPC, credsSecret: { name: 'known' } }, 'InvalidSecret'],
  ]) {
    const cluster = new SimulatedPods(spec, secrets);
    cluster.run();
    assert.deepEqual([cluster.status.reason, cluster.pods], [reason, []], JSON.stringify(spec));
  }
});

test('servers that run with the default key keep it, and are given no new pool', () => {
  const cluster = new SimulatedPods(
    { ...WITH_RPC, credsSecret: { name: 'own' } },
    { own: newKeys(), rpc: { secret: newSecret() } },
  );
  cluster.run();
  // As an earlier release started them.
  for (const { spec } of [cluster.of('StatefulSet')[0].spec.template, ...cluster.pods])
    spec.containers[0].env = spec.containers[0].env.filter(({ name }) => !/_(ACCESS|SECRET)_KEY/.test(name));
  cluster.spec = WITH_RPC;
  cluster.run();
  assert.deepEqual([cluster.status.phase, secretsUsedBy(cluster), requestIn(cluster)], ['Ready', ['rpc'], undefined]);
  cluster.spec = { ...WITH_RPC, pools: [pool('a'), pool('b')] };
  cluster.run();
  assert.deepEqual([cluster.status.reason, cluster.pods.length], ['NoRootCredentials', 4]);
});
