import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { allow, namespace, newKeys, newSecret, resource, secret, unique } from '../../support/manifests.ts';
import { freePort } from '../../support/ports.ts';
import { eventually, tempFile } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { QUICK, startWorld } from '../../support/world.ts';

let world, kube;
before(async () => {
  world = await startWorld({ env: QUICK });
  kube = world.kube;
});
after(() => world.stop());

const VERSIONING = '<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>';
const LOOKING = [
  's3:ListBucket',
  's3:GetBucketLocation',
  's3:GetBucketVersioning',
  's3:GetBucketObjectLockConfiguration',
];

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(title, { skip }, () => {
    let source, replica;
    before(async () => {
      const more = { RUSTFS_REPLICATION_ALLOW_LOOPBACK_TARGET: true };
      [source, replica] = await Promise.all([start({ more }), start()]);
    });

    async function keyThatMay(actions) {
      const keys = newKeys('dr');
      await replica.mc(
        'admin',
        'policy',
        'create',
        's',
        keys.accesskey,
        tempFile('policy.json', JSON.stringify(allow(actions))),
      );
      await replica.mc('admin', 'user', 'add', 's', keys.accesskey, keys.secretkey);
      await replica.mc('admin', 'policy', 'attach', 's', keys.accesskey, '--user', keys.accesskey);
      return keys;
    }

    async function versionedBucket(name = unique('copy')) {
      await replica.s3.write(`/${name}`);
      await replica.s3.write(`/${name}?versioning`, VERSIONING);
      return name;
    }

    async function setUp(keys, server = source) {
      const [space, name] = [await world.space(server), unique('data')];
      await kube.apply(space.store(), secret(space.name, 'dr', keys));
      const rule = (bucket, more, endpoint = replica.endpoint) => ({
        id: 'dr',
        destination: { endpoint, bucket, credsSecret: { name: 'dr' } },
        ...more,
      });
      const bucket = (spec) => space.item('Bucket', name, { naming: 'Exact', versioning: true, ...spec });
      async function arrivesIn(copy, key = unique('in/object')) {
        await source.s3.write(`/${name}/${key}`, key);
        await eventually(async () => (await replica.s3.read(`/${copy}/${key}`)) === key);
        return key;
      }
      return { space, name, rule, bucket, arrivesIn };
    }

    test('objects arrive, through a new key and a wrong one, and removing the rule deletes no copy', async () => {
      const [first, second, copy] = [await keyThatMay(['s3:*']), await keyThatMay(['s3:*']), await versionedBucket()];
      const watched = await behindProxy(source);
      const { space, name, rule, bucket, arrivesIn } = await setUp(first, watched);
      await kube.ready(await kube.apply(bucket({ replication: [rule(copy, { prefix: 'in/' })] })));
      await source.s3.write(`/${name}/out/private`, 'text');
      const key = await arrivesIn(copy);
      await source.s3.must('DELETE', `/${name}/${key}`);
      await world.assertQuiet(space.name, watched, /\?replication=?$/);
      assert.deepEqual(await replica.s3.keysIn(copy), [key]);
      await eventually(async () =>
        assert.match(await world.worker.metrics(), new RegExp(`replication_failures{.*bucket="${name}"} 0`)),
      );

      await kube.apply(secret(space.name, 'dr', { ...first, secretkey: newSecret() }));
      await kube.reaches(bucket(), 'Failed', 'RemoteRejected');
      await arrivesIn(copy);
      await kube.apply(secret(space.name, 'dr', second));
      await kube.ready(bucket());
      await replica.mc('admin', 'user', 'remove', 's', first.accesskey);
      await arrivesIn(copy);

      await kube.ready(await kube.apply(bucket({ versioning: false })));
      assert.equal(await source.s3.status('GET', `/${name}?replication`), 404);
      assert.doesNotMatch(
        await source.s3.read(`/${title.toLowerCase()}/admin/v3/list-remote-targets?bucket=${name}&type=`),
        /arn/,
      );
      assert.equal((await replica.s3.keysIn(copy)).length, 3);
    });

    test('a destination that is down, missing or unversioned is Pending, and holds back no other setting', async () => {
      const { name, rule, bucket, arrivesIn } = await setUp(replica.keys);
      const [copy, other] = [unique('copy'), await versionedBucket()];
      const nowhere = `http://127.0.0.1:${await freePort()}`;
      await kube.apply(bucket({ tags: { a: 'b' }, replication: [rule(copy, {}, nowhere)] }));
      await kube.reaches(bucket(), 'Pending', 'RemoteUnreachable');
      assert.match(await source.s3.read(`/${name}?tagging`), /<Key>a</);

      const waitsFor = (why) =>
        eventually(async () =>
          assert.match((await kube.reaches(bucket(), 'Pending', 'DestinationNotReady')).message, why),
        );
      await kube.apply(bucket({ replication: [rule(copy)] }));
      await waitsFor(/no such bucket/);
      await replica.s3.write(`/${copy}`);
      await waitsFor(/has no versioning/);
      await replica.s3.write(`/${copy}?versioning`, VERSIONING);
      await kube.ready(bucket());
      await arrivesIn(copy);

      await kube.ready(await kube.apply(bucket({ replication: [rule(other, { deletes: true })] })));
      const key = await arrivesIn(other);
      await source.s3.must('DELETE', `/${name}/${key}`);
      await eventually(async () => (await replica.s3.status('GET', `/${other}/${key}`)) === 404);
    });

    test('a key that may look and not write is not Ready', async () => {
      const { rule, bucket } = await setUp(await keyThatMay(LOOKING));
      await kube.apply(bucket({ replication: [rule(await versionedBucket())] }));
      assert.match((await kube.reaches(bucket(), 'Failed', 'RemoteRejected')).message, /does not take copies/);
    });

    test('another namespace may not replicate', async () => {
      const [{ space, rule }, team] = [await setUp(replica.keys), unique('team')];
      await kube.apply(namespace(team), space.store({ sharing: { namespaces: [team], allowAnonymous: true } }));
      const spec = {
        name: 'data',
        storeRef: { name: 'prod', namespace: space.name },
        versioning: true,
        replication: [rule('copy')],
      };
      await kube.reaches(await kube.apply(resource('Bucket', team, 'data', spec)), 'Failed', 'NotShared');
    });

    test('an outage of the destination shows in the status and the metrics, until it is back', async () => {
      const [{ name, rule, bucket, arrivesIn }, copy] = [await setUp(replica.keys), await versionedBucket()];
      await kube.ready(await kube.apply(bucket({ replication: [rule(copy)] })));
      await arrivesIn(copy);
      await replica.stop();
      await source.s3.write(`/${name}/missed`, 'text');
      await kube.reaches(bucket(), 'Pending', 'RemoteUnreachable');
      await eventually(
        async () => (await world.counter(new RegExp(`replication_(failures|queued_objects){.*"${name}"`))) > 0,
      );
      await replica.start();
      await kube.ready(bucket());
    });
  });
}
