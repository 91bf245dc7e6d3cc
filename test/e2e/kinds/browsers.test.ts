// CORS, websites and aliases, as a browser meets them.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { request } from 'undici';
import { ref } from '../../support/programs/kube.ts';
import { namespace, resource, unique, valuesOf } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { clientFrom } from '../../support/s3.ts';
import { startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { QUICK, startWorld } from '../../support/world.ts';

const APP = 'https://app.example.com';
const cors = [{ allowedOrigins: [APP], allowedMethods: ['PUT'], allowedHeaders: ['*'], maxAgeSeconds: 600 }];

let world, kube, garage;
before(async () => {
  [world, garage] = await Promise.all([startWorld({ env: { ...QUICK, CLUSTER_ID: 'prod' } }), startGarage()]);
  kube = world.kube;
});
after(() => world.stop());

async function shareWithTeam(server, sharing) {
  const [space, team] = [await world.space(server), unique('team')];
  const store = space.store({ sharing: { namespaces: [team], ...sharing } });
  await kube.ready(await kube.apply(namespace(team), store));
  const fields = { name: 'data', storeRef: { name: 'prod', namespace: space.name }, connectionSecret: { name: 's3' } };
  return { space, team, store, teamBucket: (spec) => resource('Bucket', team, 'data', { ...fields, ...spec }) };
}

const clientOf = async (team) => clientFrom(valuesOf(await kube.get(ref('Secret', team, 's3'))));

async function mayPut(server, bucket, origin) {
  const headers = { origin, 'access-control-request-method': 'PUT', 'access-control-request-headers': 'content-type' };
  const reply = await request(`${server.endpoint}/${bucket}/upload`, { method: 'OPTIONS', headers });
  await reply.body.dump();
  return reply.statusCode < 300 && [origin, '*'].includes(reply.headers['access-control-allow-origin']);
}

async function visit(host, path = '/') {
  const { statusCode, body } = await request(garage.web + path, { headers: { host } });
  return `${statusCode} ${await body.text()}`;
}

for (const [title, start, skip] of [
  ['Garage', () => garage],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  test(`${title}: a team's preflight is answered for its origin alone, until the rule goes`, { skip }, async () => {
    const server = await start();
    const { space, teamBucket } = await shareWithTeam(server);
    const { bucketName } = await kube.ready(await kube.apply(teamBucket({ cors })));
    assert.equal(await mayPut(server, bucketName, APP), true);
    assert.equal(await mayPut(server, bucketName, 'https://other.example.com'), false);
    await world.assertQuiet(space.name);
    await kube.ready(await kube.apply(teamBucket({})));
    assert.equal(await mayPut(server, bucketName, APP), false);
  });
}

describe('Garage', () => {
  test("CORS gives no app's key the right to change the bucket", async () => {
    const { team, teamBucket } = await shareWithTeam(garage);
    const { bucketName, bucketId } = await kube.ready(await kube.apply(teamBucket({ cors })));
    const { keys } = await garage.call(`GetBucketInfo?id=${bucketId}`);
    assert.deepEqual(
      keys.filter(({ permissions }) => permissions.owner).map(({ name }) => name),
      ['tnt.worker'],
    );
    assert.equal(await (await clientOf(team)).status('DELETE', `/${bucketName}?cors`), 403);
  });

  test('a page is served under each alias, drift is repaired, and what leaves the spec is undone', async () => {
    const watched = await behindProxy(garage);
    const space = await world.space(watched);
    const site = (spec) => space.tenant({ buckets: [{ name: 'site', connectionSecret: { name: 's3' }, ...spec }] });
    const website = { errorDocument: '404.html' };
    await kube.ready(await kube.apply(site({ website, aliases: ['www.example.com', 'example.com'] })));
    const s3 = await clientOf(space.name);
    await Promise.all([s3.write('/site/index.html', 'home'), s3.write('/site/404.html', 'lost')]);
    assert.deepEqual([await visit('www.example.com'), await visit('example.com', '/none')], ['200 home', '404 lost']);
    await world.assertQuiet(space.name, watched, /GetBucketInfo\?id/);

    await garage.garage('bucket', 'unalias', 'example.com');
    await eventually(async () => (await visit('example.com')) === '200 home');
    await kube.ready(await kube.apply(site({ website, aliases: ['example.com'] })));
    assert.match(await visit('www.example.com'), /^404/);
    await kube.ready(await kube.apply(site({ aliases: ['example.com'] })));
    assert.match(await visit('example.com'), /^404/);
    assert.equal(await s3.read('/site/index.html'), 'home');
  });

  test("an alias that is another bucket's is refused, and the other settings apply", async () => {
    await garage.garage('bucket', 'create', 'by-hand');
    const space = await world.space(garage);
    await kube.apply(space.store(), space.item('Bucket', 'later', { naming: 'Exact' }));
    for (const alias of ['by-hand', 'later']) {
      const bucket = space.item('Bucket', 'greedy', { naming: 'Exact', aliases: [alias], cors });
      await kube.reaches(await kube.apply(bucket), 'Failed', 'NameConflict');
    }
    assert.equal(await mayPut(garage, 'greedy', APP), true);
  });

  test("a team's website needs the store's word, and closes when that is withdrawn or the Bucket goes", async () => {
    const { team, store, teamBucket } = await shareWithTeam(garage);
    const share = (sharing) =>
      kube.patch(store, { spec: { sharing: { allow: null, allowAnonymous: null, ...sharing } } });
    await kube.reaches(await kube.apply(teamBucket({ aliases: ['bank.example.com'] })), 'Failed', 'NotShared');
    const bucket = await kube.apply(teamBucket({ website: {} }));
    assert.match((await kube.reaches(bucket, 'Failed', 'NotShared')).message, /^spec.website: .*sharing.allow/);

    await share({ allow: ['website'] });
    const { bucketName } = await kube.ready(bucket);
    await (await clientOf(team)).write(`/${bucketName}/index.html`, 'home');
    const isServed = async () => (await visit(bucketName)) === '200 home';
    assert.equal(await isServed(), true);
    await share({});
    await eventually(async () => !(await isServed()));

    await kube.ready(await kube.apply(teamBucket({})));
    await garage.garage('bucket', 'website', '--allow', bucketName);
    await eventually(async () => !(await isServed()));

    await share({ allowAnonymous: true });
    await kube.ready(await kube.apply(teamBucket({ website: {} })));
    assert.equal(await isServed(), true);
    await kube.delete(bucket);
    await kube.gone(bucket);
    assert.equal(await isServed(), false);
  });

  test("watching a team's bucket for a website costs no request", async () => {
    const watched = await behindProxy(garage);
    const { team, teamBucket } = await shareWithTeam(watched);
    const { bucketId, bucketName } = await kube.ready(await kube.apply(teamBucket({ connectionSecret: undefined })));
    await world.assertQuiet(team, watched, new RegExp(bucketId));
    assert.deepEqual(watched.lines(new RegExp(bucketName)), []);
  });
});

test('MinIO is refused each of the three by name', async () => {
  const space = await world.space(await startMinio());
  await kube.apply(space.store());
  for (const [field, value] of Object.entries({ cors, website: {}, aliases: ['other'] })) {
    const { message } = await kube.reaches(
      await kube.apply(space.item('Bucket', field, { [field]: value })),
      'Failed',
      'Unsupported',
    );
    assert.match(message, new RegExp(`^spec.${field}: MinIO does not support`));
  }
});
