import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import { after, before, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { allow, newKeys, secret, unique } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { behindProxy, htmlPage, s3Error, startProxy } from '../../support/programs/proxy.ts';
import { seededRandom } from '../../support/random.ts';
import { newMinio, startMinio } from '../../support/programs/servers.ts';
import { ONLY_EVENTS, QUICK, startWorld } from '../../support/world.ts';

const RETRIES_ONLY = { RESYNC: '1h', RETRY: '300ms', REQUEST_TIMEOUT: '2s' };

let world, kube, minio, precious;
before(async () => {
  [world, minio] = await Promise.all([
    startWorld({ env: RETRIES_ONLY, nodeArgs: ['--max-old-space-size=200'] }),
    startMinio(),
  ]);
  kube = world.kube;
});
after(() => world.stop());

async function setUp(settings = RETRIES_ONLY, server = minio) {
  await world.useWorker(settings);
  const [proxy, name, keys] = [await behindProxy(server), unique('fault'), newKeys()];
  precious = unique('precious');
  await minio.s3.write(`/${precious}`);
  await minio.s3.write(`/${precious}/object`, 'the only copy');
  const space = await world.space(proxy);
  await kube.apply(secret(space.name, 'app', keys));
  const everything = (count = 1) =>
    space.tenant({
      policies: [{ name, document: { inline: allow(['s3:GetObject']) } }],
      users: [{ name: 'app', policies: [name] }],
      buckets: [
        { name: precious },
        ...Array.from({ length: count }, (_, index) => ({
          name: `${name}-${index}`,
          anonymous: 'Download',
          versioning: true,
        })),
      ],
    });
  return { proxy, space, name, keys, everything };
}

async function endsWell(tenant) {
  await kube.ready(tenant, 90_000);
  assert.equal(await minio.s3.read(`/${precious}/object`), 'the only copy');
}

test('a Tenant applied before its server starts turns Ready by itself', async () => {
  const late = await newMinio();
  const { everything } = await setUp(RETRIES_ONLY, late);
  const tenant = await kube.apply(everything());
  await kube.reaches(tenant, 'Pending', 'Unreachable');
  await late.start();
  await kube.ready(tenant);
});

test('a corrected root Secret wakes an item that failed on the old key', async () => {
  const { proxy, space, name } = await setUp(ONLY_EVENTS);
  await kube.ready(await kube.apply(space.store()));
  proxy.fail(/./, s3Error(403, 'SignatureDoesNotMatch'));
  const bucket = await kube.apply(space.item('Bucket', name, {}));
  await kube.reaches(bucket, 'Failed', 'InvalidCredentials');
  proxy.heal();
  await kube.apply(secret(space.name, 'root', { ...minio.keys, note: 'rotated' }));
  await kube.ready(bucket);
});

test('create-bucket 503 is retried and 400 is not, side by side, while the rest is Ready', async () => {
  const { proxy, name, everything } = await setUp();
  const faults = {
    [`PUT /${name}-0`]: s3Error(503, 'ServiceUnavailable'),
    [`PUT /${name}-1`]: s3Error(400, 'InvalidRequest'),
  };
  proxy.intercept = ({ line }) => faults[line];
  const tenant = await kube.apply(everything(3));
  await eventually(() => proxy.lines(new RegExp(`^PUT /${name}-0$`)).length > 5);
  await eventually(async () => {
    const { message, provisioning } = await kube.reaches(tenant, 'Pending', 'ServerUnavailable');
    assert.deepEqual(
      provisioning.buckets.map(({ phase }) => phase),
      ['Ready', 'Pending', 'Failed', 'Ready'],
    );
    assert.match(message, new RegExp(`Pending: bucket ${name}-0.*Failed: bucket ${name}-1`));
  });
  proxy.heal();
  await kube.reaches(tenant, 'Failed', 'Rejected');
  assert.equal(proxy.lines(new RegExp(`^PUT /${name}-1$`)).length, 1);
});

for (const [status, phase] of [
  [503, 'Pending'],
  [429, 'Pending'],
  [404, 'Failed'],
  [200, 'Pending'],
]) {
  test(`a ${status} page that says "Not Found" proves nothing absent`, async () => {
    const { proxy, space, name, everything } = await setUp(QUICK);
    const tenant = await kube.apply(everything());
    await kube.ready(tenant);
    proxy.clear();
    proxy.fail(/user-info|canned-policy|\?policy/, htmlPage(status));
    for (const [kind, item] of [
      ['User', 'app'],
      ['Policy', name],
      ['Bucket', `${name}-0`],
    ])
      await kube.reaches(ref(kind, space.name, `prod.${item}`), phase);
    assert.deepEqual(proxy.writes(), []);
    proxy.fail(/^GET .*\?policy/, s3Error(404, 'NoSuchBucketPolicy'));
    await eventually(() => proxy.writes().includes(`PUT /${name}-0?policy=`));
    proxy.heal();
    await endsWell(tenant);
    await kube.delete(tenant);
  });
}

test('what the server silently drops is sent once more, then reported and left', async () => {
  const { proxy, space, name } = await setUp(QUICK);
  proxy.fail(/^PUT .*\?versioning/, (response) => response.end());
  const bucket = await kube.apply(space.store(), space.item('Bucket', name, { naming: 'Exact', versioning: true }));
  assert.match(
    (await kube.reaches(bucket, 'Failed', 'SettingDropped')).message,
    /accepted versioning but did not keep/,
  );
  assert.equal(proxy.lines(/^PUT .*\?versioning/).length, 2);
  await world.assertQuiet(space.name, proxy, /^GET .*\?versioning/);
});

test('a redirect is not followed, and an echoed secret is not repeated', async () => {
  const { proxy, space, name, keys } = await setUp();
  const elsewhere = await startProxy(minio.endpoint);
  const echo = `${keys.secretkey} ${Buffer.from(keys.secretkey).toString('base64')} ${minio.keys.secretkey}`;
  proxy.intercept = ({ line }) =>
    (line.includes('add-user') && s3Error(400, keys.secretkey, echo)) ||
    (line.includes(name) && ((response) => response.writeHead(307, { location: elsewhere.url }).end()));
  await kube.apply(space.store());
  assert.match(
    (await kube.reaches(await kube.apply(space.item('Bucket', name, {})), 'Failed', 'UnexpectedReply')).message,
    /redirects are not followed/,
  );
  assert.match(
    (await kube.reaches(await kube.apply(space.item('User', 'app', {})), 'Failed', 'Rejected')).message,
    /\[redacted\]/,
  );
  assert.deepEqual(elsewhere.requests, []);
  await world.assertNoLeak();
});

test('a store that never answers holds only its own share of the worker', async () => {
  const dead = await setUp({ ...ONLY_EVENTS, PARALLELISM: 4, REQUEST_TIMEOUT: '10m' });
  dead.proxy.fail(new RegExp(dead.name), () => undefined);
  await kube.apply(dead.everything(12));
  await eventually(() => dead.proxy.lines(new RegExp(dead.name)).length >= 3);
  const live = await world.space(minio);
  await kube.ready(await kube.apply(live.tenant({ buckets: [{ name: unique('live') }] })));
  assert.ok(dead.proxy.lines(new RegExp(dead.name)).length <= 4);
  dead.proxy.heal();
});

const endless = (response) =>
  Readable.from(
    (function* () {
      for (;;) yield Buffer.alloc(65_536, 'x');
    })(),
  ).pipe(response);
for (const [what, answer, phase, reason] of [
  ['never answers', () => undefined, 'Pending', 'Unreachable'],
  ['replies for ever', endless, 'Failed', 'LimitExceeded'],
]) {
  test(`a server that ${what} is cut off, and all is well afterwards`, async () => {
    const { proxy, space, name, everything } = await setUp({ ...QUICK, REQUEST_TIMEOUT: '2s' });
    proxy.fail(new RegExp(`/${name}-0`), answer);
    const tenant = await kube.apply(everything());
    await kube.reaches(ref('Bucket', space.name, `prod.${name}-0`), phase, reason);
    proxy.heal();
    await endsWell(tenant);
  });
}

test('with 30% of calls failing, some after they took effect, it converges', async () => {
  const { proxy, everything } = await setUp();
  const random = seededRandom(30);
  const faults = [
    s3Error(500, 'InternalError'),
    (response) => response.destroy(),
    (response, forward) => forward().then(() => response.destroy()),
  ];
  proxy.intercept = () => random.chance(0.3) && random.pick(faults);
  await endsWell(await kube.apply(everything(20)));
  proxy.heal();
});

test('kill -9 of the worker, and restarts of MinIO and of kube-apiserver, lose nothing', async () => {
  const settings = { ...RETRIES_ONLY, RESYNC: '20s' };
  const { proxy, everything } = await setUp(settings);
  const [worker, server, apiserver] = [
    () => world.worker.stop().then(() => world.useWorker(settings)),
    ...[minio, world.cluster.apiserver].map((daemon) => () => daemon.stop().then(() => daemon.start())),
  ];
  for (const [round, restart] of [worker, server, apiserver].entries()) {
    proxy.clear();
    const tenant = await kube.apply(everything(15 * (round + 1)));
    await eventually(() => proxy.writes().length >= 5, undefined, 2);
    await restart();
    await endsWell(tenant);
  }
});
