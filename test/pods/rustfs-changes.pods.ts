// Every change to a pool of real RustFS servers, under a client that never stops. TENANTRY_HOST chooses the host.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { newCa } from '../support/certificates.ts';
import { ref } from '../support/programs/kube.ts';
import { allow, MARKER, newKeys, newSecret, resource, secret } from '../support/manifests.ts';
import { eventually, mustRun, tempDir } from '../support/processes.ts';
import { without } from '../support/tools.ts';
import { podCluster } from './support/cluster.ts';
import { claimsIn, NEEDS_OWN_NODE, startHost, watchRestart } from './support/pools.ts';
import { startTraefik } from './support/traefik.ts';
import { Traffic } from './support/traffic.ts';
import { loadRustfs, runMc, RUSTFS_IMAGE, variables } from './support/rustfs.ts';

const PATIENCE = 900_000;
const cluster = await podCluster();
const { kube } = cluster;
after(() => cluster.stop());

const TLS = { mode: 'external', secretName: 'tls', enableInternodeHttps: true };

/** A move takes locks that it waits 250 ms for, which six debug builds on two cores cannot meet side by side. */
const FOR_A_SLOW_NODE = {
  RUSTFS_DECOMMISSION_BUCKET_CONCURRENCY: 1,
  RUSTFS_DECOMMISSION_ENTRY_CONCURRENCY: 1,
  RUSTFS_OBJECT_LOCK_ACQUIRE_TIMEOUT: 30,
  RUSTFS_SCANNER_ENABLED: false,
};

const pool = (name, servers, volumesPerServer, storage) => ({
  name,
  servers,
  persistence: {
    volumesPerServer,
    volumeClaimTemplate: { storageClassName: 'sized', resources: { requests: { storage } } },
  },
});
const old = pool('old', 2, 2, '4Gi');
const main = (storage) => pool('a', 4, 1, storage);

describe('RustFS servers with TLS', { skip: NEEDS_OWN_NODE }, () => {
  const [app, firstCa, secondCa] = [newKeys('app'), newCa(), newCa()];
  let space, tenant, traffic, worker;
  const address = () => `prod-io.${space}.svc.cluster.local:9000`;
  const edit = (spec) => kube.patch(tenant, { spec });
  const put = (name, values) => kube.apply(secret(space, name, values));
  const issueFrom = (ca) =>
    put('tls', ca.issue(`prod-io.${space}.svc.cluster.local`, `*.prod-hl.${space}.svc.cluster.local`).files);
  const podUids = async () => (await kube.list('Pod', space)).map(({ metadata }) => metadata.uid);

  const mc = (endpoint, args, input) => runMc(endpoint, app, firstCa.pem + secondCa.pem, args, input);

  async function assertAllThere(t) {
    const [written, copy] = [new Map(traffic.acknowledged), tempDir()];
    await mc(`https://${address()}`, ['mirror', '--quiet', 's/data', copy]);
    for (const [name, content] of written)
      assert.ok(readFileSync(join(copy, name), 'utf8') === content, `${name} differs`);
    t.diagnostic(`${written.size} objects`);
  }

  const restart = (change) => watchRestart(cluster, tenant, change, PATIENCE);
  const together = async (change) => assert.equal((await restart(change)).sideBySide, false);
  const oneAtATime = async (change) => assert.equal((await restart(change)).sideBySide, true);
  async function withoutRestart(change) {
    const before = await podUids();
    await kube.ready(await change(), PATIENCE);
    assert.deepEqual(await podUids(), before);
  }

  /** A test in which the client must get no wrong answer. Its longest gap is reported, and not judged. */
  function underTraffic(name, body) {
    test(name, async (t) => {
      await body();
      const { rounds, failures, wrong, longestGapMs } = await traffic.report();
      const gap = (longestGapMs / 1000).toFixed(1);
      t.diagnostic(`longest gap ${gap} s; ${rounds} good rounds; failed: ${JSON.stringify(failures)}`);
      assert.deepEqual(wrong, []);
    });
  }

  before(async () => {
    await loadRustfs(cluster);
    await mustRun('ctr', ['-n', 'k8s.io', 'images', 'tag', RUSTFS_IMAGE, 'local.test/rustfs:2']);
    worker = await startHost(cluster);
    space = await cluster.namespace();
    tenant = resource('Tenant', space, 'prod', {
      credsSecret: { name: 'root' },
      image: RUSTFS_IMAGE,
      env: variables(FOR_A_SLOW_NODE),
      tls: TLS,
      pools: [old],
      policies: [{ name: 'data-rw', document: { configMapKeyRef: { name: 'policies', key: 'rw' } } }],
      users: [{ name: 'app', policies: ['data-rw'] }],
      buckets: [{ name: 'data' }],
    });
    const policies = { ...ref('ConfigMap', space, 'policies'), data: { rw: JSON.stringify(allow(['s3:*'], 'data*')) } };
    await Promise.all([put('root', newKeys()), put('app', app), issueFrom(firstCa), kube.apply(policies)]);
    await kube.ready(await kube.apply(tenant), PATIENCE);
    traffic = new Traffic(address(), app, [firstCa.pem, secondCa.pem], 'data');
    await traffic.report();
  });
  after(() => traffic?.stop());

  // These two come first, while there is little to move: a debug build takes seconds for each object.
  underTraffic('a new pool', () => together(() => edit({ pools: [old, main('4Gi')] })));

  underTraffic('the first pool is decommissioned', async () => {
    const decommissionRequests = [{ poolName: 'old', requestId: 'first', action: 'Start' }];
    traffic.pauseMs = 5000;
    await together(() => edit({ poolLifecycle: { decommissionRequests } })).finally(() => delete traffic.pauseMs);
    const [{ lifecycleState, decommission }] = (await kube.get(tenant)).status.pools;
    assert.equal(lifecycleState, 'Decommissioned');
    assert.ok(decommission.progress.objectsMigrated > 0, JSON.stringify(decommission));
    await withoutRestart(() => edit({ pools: [main('4Gi')], poolLifecycle: null }));
    assert.equal((await podUids()).length, 4);
    assert.equal((await claimsIn(cluster, space)).filter(({ isGoing }) => !isGoing).length, 8);
  });

  test('mc finds every acknowledged object without the first pool', assertAllThere);

  underTraffic('at rest', () => withoutRestart(() => kube.get(tenant)));

  underTraffic('a server is killed', async () => {
    const container = async () => (await kube.get(ref('Pod', space, 'prod-a-1'))).status.containerStatuses[0];
    const { containerID, restartCount } = await container();
    await mustRun('ctr', ['-n', 'k8s.io', 'tasks', 'kill', '--signal', 'KILL', containerID.split('//')[1]]);
    const isBack = (now) => now.restartCount > restartCount && now.ready;
    await eventually(async () => isBack(await container()), PATIENCE, 500);
    await kube.ready(tenant, PATIENCE);
  });

  underTraffic('volumes grow', async () => {
    await withoutRestart(() => edit({ pools: [main('5Gi')] }));
    const claims = (await claimsIn(cluster, space)).filter(({ name }) => name.includes('-prod-a-'));
    assert.equal(claims.map(({ size }) => size).join(), '5Gi,5Gi,5Gi,5Gi');
  });

  underTraffic('S3 is exposed', async () => {
    await withoutRestart(() => edit({ expose: { s3: { hosts: ['localhost'], ingress: {} } } }));
    await eventually(() => cluster.kubectl(['get', 'ingress', 'prod-io', '-n', space]));
  });

  test('mc writes and reads through the Ingress', { skip: without('TRAEFIK_BIN') }, async () => {
    const outside = `http://localhost:${(await startTraefik(cluster, space)).port}`;
    await eventually(() => mc(outside, ['pipe', 's/data/from-outside'], 'hello'), PATIENCE, 1000);
    assert.equal(await mc(outside, ['cat', 's/data/from-outside']), 'hello');
  });

  underTraffic('a new root key, with no RPC secret', () => together(() => put('root', newKeys())));

  underTraffic('a new image', () => oneAtATime(() => edit({ image: 'local.test/rustfs:2' })));

  underTraffic('a new RPC secret', async () => {
    await put('rpc', { value: newSecret() });
    await together(() => edit({ rpcSecret: { name: 'rpc', key: 'value' } }));
  });

  underTraffic('a new root key, beside an RPC secret', () => oneAtATime(() => put('root', newKeys())));

  underTraffic('TLS is turned off', () => together(() => edit({ tls: null })));

  underTraffic('TLS is turned on', () => together(() => edit({ tls: TLS })));

  underTraffic('a new CA', () => together(() => issueFrom(secondCa)));

  test('mc finds every acknowledged object as it was written, and no secret was told', async (t) => {
    await traffic.stop();
    await assertAllThere(t);
    assert.doesNotMatch(worker.output + JSON.stringify(await kube.get(tenant)), new RegExp(MARKER));
  });
});
