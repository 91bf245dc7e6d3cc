import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'node:test';
import { startFakeRustfs } from '../support/fakes/rustfs.ts';
import { allow } from '../support/manifests.ts';
import { afterDoing, behindProxy, s3Error } from '../support/programs/proxy.ts';
import { backendFor } from '../support/programs/servers.ts';
import { httpTransport } from '../../backends/http/transport.ts';
import { advanceDecommissions } from '../../engine/store/decommission.ts';

const REMOTE = 'https://remote.example.com';
const KEYS = { accessKey: 'id', secretKey: 'first' };
const tierOf = (type, name = 'COLD', endpoint = REMOTE) => ({
  name,
  type,
  endpoint,
  bucket: 'cold',
  prefix: name,
  region: '',
  storageClass: '',
});

async function setUp(version) {
  const server = await startFakeRustfs();
  if (version) server.version = version;
  server.admin.remotes.set(REMOTE, {
    secrets: ['first', 'second'],
    buckets: new Map([['cold', { objects: new Map() }]]),
  });
  const proxy = await behindProxy(server);
  return { server, proxy, ...backendFor(proxy) };
}

test('an add that was saved and answered "busy" has succeeded', async () => {
  const { server, proxy, tiers } = await setUp();
  await tiers.add(tierOf('minio', 'EARLIER'), KEYS, false);
  proxy.failOnce(/^PUT .*tier/, afterDoing(s3Error(500, 'TierNameBackendInUse!')));
  await tiers.add(tierOf('minio'), KEYS, false);
  assert.ok(server.admin.tiers.has('COLD'));
});

test('policies are not listed to read one that exists, and never while one is being changed', async () => {
  const { proxy, identities } = await setUp();
  await identities.readPolicy('readonly');
  await identities.readPolicy('tnt.k.missing');
  assert.deepEqual(proxy.lines(/list-canned/), []);

  let [running, most] = [0, 0];
  proxy.intercept = async ({ line }) => {
    if (!/(list|add|remove)-canned/.test(line)) return;
    most = Math.max(most, ++running);
    await sleep(20);
    running--;
  };
  const change = (name) =>
    identities.writePolicy(name, allow(['s3:GetObject'])).then(() => identities.removePolicy(name));
  await Promise.all([change('a'), identities.readPolicy('missing'), change('b'), identities.listPolicies()]);
  assert.equal(most, 1);
});

for (const version of ['2026-08-01T00:00:00Z@1.0.0-rc.3', '@1.0.1']) {
  const isNew = version.endsWith('@1.0.1');
  test(`the fake of ${version} takes a new gcs key, and an s3 tier with a port is ${isNew ? 'tried' : 'refused'}`, async () => {
    const { server, tiers } = await setUp(version);
    await tiers.add(tierOf('gcs'), KEYS, false);
    await tiers.setKeys(tierOf('gcs'), { ...KEYS, secretKey: 'second' });
    assert.equal(server.admin.tiers.get('COLD').gcs.creds, 'second');
    assert.equal(
      (await tiers.cannotWork(tierOf('s3', 'S3', `${REMOTE}:9100`)))?.reason,
      isNew ? undefined : 'Unsupported',
    );
    assert.equal(await tiers.cannotWork(tierOf('s3', 'S3', `${REMOTE}:443`)), undefined);
    assert.deepEqual(await tiers.sizes(), [{ name: 'COLD', bytes: 7, objects: 1 }]);
  });
}

for (const [what, more] of Object.entries({ blocked: {}, 'with unresolved entries': { unresolvedEntries: [{}] } })) {
  test(`a failed decommission, ${what}, starts again on a new request`, async () => {
    const { server, pools } = await setUp();
    server.admin.pools = [{ cmdline: 'old', decommissionInfo: { failed: true, ...more } }, { cmdline: 'new' }];
    const request = { volumes: 'old', requestId: 'second', action: 'Start' };
    await advanceDecommissions(pools, [request], [{ volumes: 'old', requestId: 'first', phase: 'Failed' }]);
    assert.equal((await pools.list())[0].state, 'draining');
  });
}

test("a server that waits long for a tier's remote is waited for, and then the remote is blamed", async () => {
  const { proxy } = await setUp();
  const { tiers } = backendFor({ ...proxy, transport: httpTransport(1000) });
  const refusal = s3Error(500, 'TierAddFailed', 'tier add failed. Tier Perm Err');
  proxy.fail(/^PUT .*tier/, (response) => sleep(1200).then(() => refusal(response)));
  await assert.rejects(tiers.add(tierOf('s3'), KEYS, false), { reason: 'RemoteRejected', message: /storageClass/ });
  proxy.fail(/^GET .*tier\/COLD/, () => undefined);
  await assert.rejects(tiers.verify('COLD'), { reason: 'RemoteUnreachable' });
});
