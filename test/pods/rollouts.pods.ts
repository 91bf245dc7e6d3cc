// The order of rollouts on a real kubelet, with a stand-in for RustFS. TENANTRY_HOST chooses the host.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { MARKER, newKeys, resource, secret } from '../support/manifests.ts';
import { eventually } from '../support/processes.ts';
import { without } from '../support/tools.ts';
import { podCluster } from './support/cluster.ts';
import { claimsIn, NEEDS_OWN_NODE, startHost, watchRestart } from './support/pools.ts';
import { startTraefik } from './support/traefik.ts';

const PATIENCE = 180_000;
const cluster = await podCluster();
const { kube } = cluster;
after(() => cluster.stop());

const pool = (name, servers, storage = '1Gi', more = {}) => ({
  name,
  servers,
  persistence: { volumesPerServer: 1, volumeClaimTemplate: { resources: { requests: { storage } } } },
  ...more,
});

describe('a pool whose servers need each other', { skip: NEEDS_OWN_NODE }, () => {
  let space, tenant, traefik;
  const edit = (spec) => kube.patch(tenant, { spec });
  const says = (message) =>
    eventually(async () => assert.match((await kube.get(tenant)).status.message, message), PATIENCE, 500);
  const restart = (change) => watchRestart(cluster, tenant, change, PATIENCE);
  const podUids = async () =>
    (await kube.list('Pod', space))
      .filter(({ metadata }) => metadata.name.startsWith('prod-a'))
      .map(({ metadata }) => metadata.uid);

  before(async () => {
    const contents = {
      files: { '/usr/bin/server': join(import.meta.dirname, 'support/quorum-server.sh') },
      config: { Entrypoint: ['/usr/bin/server'] },
    };
    for (const tag of [1, 2]) await cluster.loadImage(`local.test/quorum:${tag}`, contents);
    await startHost(cluster);
    space = await cluster.namespace();
    tenant = resource('Tenant', space, 'prod', {
      credsSecret: { name: 'root' },
      image: 'local.test/quorum:1',
      env: [{ name: 'REFUSE', value: 'no such luck' }],
      startupProbe: { periodSeconds: 1 },
      readinessProbe: { periodSeconds: 1 },
      pools: [pool('a', 3)],
    });
    await kube.apply(secret(space, 'root', newKeys()), tenant);
  });

  test("a crashing server's last words reach the Tenant without its key, and a fix reaches every pod", async () => {
    await says(/pod prod-a-\d \(and 2 more\): Error, exit code 1: \[FATAL\] no such luck, with key \[redacted\]/);
    assert.doesNotMatch(JSON.stringify(await kube.get(tenant)), new RegExp(MARKER));
    await restart(() => edit({ env: null }));
  });

  test('a new root key restarts the servers together', async () => {
    assert.equal((await restart(() => kube.apply(secret(space, 'root', newKeys())))).sideBySide, false);
  });

  test('a missing image stops one server, and the next image replaces them one at a time', async () => {
    await edit({ image: 'local.test/quorum:typo', imagePullPolicy: 'Never' });
    await says(/pod prod-a-2: ErrImageNeverPull/);
    assert.deepEqual(await restart(() => edit({ image: 'local.test/quorum:2' })), { sideBySide: true, fewestReady: 2 });
  });

  test('a new pool stops nothing until it can be placed, and then all restart together', async () => {
    const before = await podUids();
    await edit({ pools: [pool('a', 3), pool('b', 2, '1Gi', { nodeSelector: { disk: 'none' } })] });
    await says(/pod prod-b-\d.*: Unschedulable: .*node affinity/);
    assert.deepEqual(await podUids(), before);
    assert.equal((await restart(() => edit({ pools: [pool('a', 3), pool('b', 2)] }))).sideBySide, false);
  });

  test('volumes grow, and no pod restarts', async () => {
    const before = await podUids();
    await kube.ready(await edit({ pools: [pool('a', 3, '2Gi'), pool('b', 2)] }), PATIENCE);
    assert.equal((await claimsIn(cluster, space)).map(({ size }) => size).join(), '2Gi,2Gi,2Gi,1Gi,1Gi');
    assert.deepEqual(await podUids(), before);
  });

  for (const [kind, way, skip] of [
    ['Ingress', { ingress: {} }, without('TRAEFIK_BIN')],
    [
      'HTTPRoute',
      { httpRoute: { parentRefs: [{ name: 'edge' }] } },
      without('TRAEFIK_BIN') || without('GATEWAY_API_CRDS'),
    ],
  ]) {
    test(`Traefik reaches S3 and the console by ${kind}, until they leave the spec`, { skip }, async () => {
      traefik ??= await startTraefik(cluster, space);
      const [s3, web] = ['s3.example.com', 'console.example.com'];
      const answers = (host, expected) =>
        eventually(async () => assert.match((await traefik.get(host, '/health/')).text, expected), PATIENCE, 500);
      await edit({ expose: { s3: { hosts: [s3], ...way }, console: { hosts: [web], ...way } } });
      await answers(s3, /^up/);
      await answers(web, /^console/);
      await kube.ready(tenant, PATIENCE);
      await edit({ expose: null });
      for (const host of [s3, web]) await answers(host, /^404/);
    });
  }
});
