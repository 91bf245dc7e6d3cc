import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ownerMark, suffixedName } from '../../../engine/kinds/bucket/naming.ts';
import { ref } from '../../support/programs/kube.ts';
import { namespace, resource, secret, unique, valuesOf } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { clientFrom, s3Client } from '../../support/s3.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { conditionOf, ONLY_EVENTS, QUICK, startWorld } from '../../support/world.ts';

const ON_EVENTS = { ...ONLY_EVENTS, CLUSTER_ID: 'prod' };
const OFTEN = { ...QUICK, CLUSTER_ID: 'prod' };

let world, kube;
before(async () => {
  world = await startWorld({ controllers: true, env: ON_EVENTS });
  kube = world.kube;
});
after(() => world.stop());

const SERVERS = { Garage: [startGarage], MinIO: [startMinio], RustFS: [startRustfs, without('RUSTFS_BIN')] };

for (const [title, [start, skip]] of Object.entries(SERVERS)) {
  describe(title, { skip }, () => {
    let server, byHand;
    before(async () => {
      server = await start();
      byHand = backendFor(server);
    });

    async function setUp(settings = ON_EVENTS) {
      await world.useWorker(settings);
      const [proxy, team, other] = [await behindProxy(server), unique('team'), unique('team')];
      const space = await world.space(proxy);
      const store = space.store({
        sharing: { namespaces: [team], namespaceSelector: { matchLabels: { storage: space.name } } },
      });
      await kube.apply(namespace(team), namespace(other, { storage: space.name }));
      await kube.ready(await kube.apply(store));
      const bucketIn = (where, name = 'backups', more = {}) =>
        resource('Bucket', where, name, {
          name: 'backups',
          storeRef: { name: 'prod', namespace: space.name },
          connectionSecret: { name: `${name}-s3` },
          ...more,
        });
      return { proxy, space, store, team, other, bucketIn };
    }

    /** Applies a Bucket, and gives what an app would have from its Secret. */
    async function open(bucket) {
      const status = await kube.ready(await kube.apply(bucket));
      const values = valuesOf(
        await kube.get(ref('Secret', bucket.metadata.namespace, bucket.spec.connectionSecret.name)),
      );
      assert.equal(values.BUCKET_NAME, status.bucketName);
      return {
        ...clientFrom(values),
        reported: status,
        name: status.bucketName,
        object: `/${status.bucketName}/object`,
      };
    }
    const isLockedOut = async (app) => (await app.status('GET', app.object)) === 403;

    test('a bucket comes back after its namespace is deleted, and the old key does not', async () => {
      const { team, bucketIn } = await setUp();
      // RustFS takes no upload under a quota until its scanner has measured the bucket.
      const quota = title === 'RustFS' ? undefined : { size: '1Gi' };
      const bucket = bucketIn(team, 'backups', {
        quota,
        lifecycle: { rules: [{ id: 'old', prefix: 'tmp/', expiration: { days: 7 } }] },
      });
      const first = await open(bucket);
      assert.equal(first.name, suffixedName('backups', (await kube.get(bucket)).metadata.uid));
      assert.equal(conditionOf(first.reported, 'Reclaimable').status, 'True');
      await first.write(first.object, 'the only copy');

      await kube.delete(namespace(team));
      await kube.gone(namespace(team), 90_000);
      assert.ok(await isLockedOut(first));
      await kube.apply(namespace(team));
      const second = await open(bucket);
      assert.deepEqual(
        [second.name, await second.read(second.object), await isLockedOut(first)],
        [first.name, 'the only copy', true],
      );
      await kube.event(team, 'Reclaimed');
    });

    test("each namespace and name has its own bucket, closed to the others' keys", async () => {
      const { team, other, bucketIn } = await setUp();
      const apps = [await open(bucketIn(team)), await open(bucketIn(team, 'second')), await open(bucketIn(other))];
      assert.equal(new Set(apps.map(({ name }) => name)).size, 3);
      const [mine, , theirs] = apps;
      await theirs.write(theirs.object, 'private');
      const mark = mine.reported.ownerMark;
      const refused = [
        ['GET', theirs.object],
        ['PUT', theirs.object, 'x'],
        ['GET', `/${theirs.name}?list-type=2`],
        ['DELETE', `/${title === 'Garage' ? mark : `${mine.name}?tagging`}`],
      ];
      for (const call of refused) assert.equal(await mine.status(...call), 403, call.join(' '));
      assert.deepEqual((await byHand.buckets.findByName(mine.name)).marks, [ownerMark(team, 'backups', 'prod')]);
    });

    test('a namespace gets only what sharing gives it, and loses its key when that ends', async () => {
      const { proxy, store, team, other, bucketIn } = await setUp();
      const outsider = unique('outsider');
      await kube.apply(namespace(outsider));
      proxy.clear();
      const beyond = [
        { naming: 'Exact' },
        { adopt: true },
        { anonymous: 'Download' },
        { policy: { inline: '{}' } },
      ].map((more, index) => bucketIn(team, `more-${index}`, more));
      for (const bucket of [bucketIn(outsider), ...beyond])
        await kube.reaches(await kube.apply(bucket), 'Failed', 'NotShared');
      assert.deepEqual([proxy.writes(), await kube.list('Secret', outsider)], [[], []]);

      const [named, labelled] = [await open(bucketIn(team)), await open(bucketIn(other))];
      await named.write(named.object, 'kept');
      await kube.reaches(
        await kube.patch(bucketIn(team), { metadata: { annotations: { 'tenantry.dev/paused': 'true' } } }),
        'Pending',
        'Paused',
      );
      await kube.patch(store, { spec: { sharing: { namespaces: null } } });
      await kube.apply(namespace(other));
      for (const app of [named, labelled]) await eventually(() => isLockedOut(app));
      await kube.gone(ref('Secret', team, 'backups-s3'));

      await kube.patch(bucketIn(team), { metadata: { annotations: null } });
      await kube.apply(store);
      await kube.ready(bucketIn(team));
      assert.equal(await (await open(bucketIn(team))).read(named.object), 'kept');
    });

    test("a deleted Secret is written again, and someone else's is never overwritten", async () => {
      const { team, bucketIn } = await setUp();
      const theirs = await kube.apply(secret(team, 'backups-s3', { mine: 'hands off' }));
      await kube.reaches(await kube.apply(bucketIn(team)), 'Failed', 'SecretConflict');
      assert.equal((await kube.get(theirs)).metadata.resourceVersion, theirs.metadata.resourceVersion);
      await kube.delete(theirs);
      const first = await open(bucketIn(team));
      await kube.delete(theirs);
      await eventually(async () => Boolean(await kube.get(theirs)));
      const second = await open(bucketIn(team));
      await second.write(second.object, 'text');
      assert.ok(await isLockedOut(first));
      await kube.ready(await kube.patch(bucketIn(team), { spec: { connectionSecret: null } }));
      assert.deepEqual([await isLockedOut(second), await kube.get(theirs)], [true, undefined]);
    });

    test('a lost mark or name is put back, a vanished bucket is announced, and then all is quiet', async () => {
      const { proxy, team, bucketIn } = await setUp(OFTEN);
      const { name, reported: status } = await open(
        bucketIn(team, 'backups', { lifecycle: { rules: [{ expiration: { days: 9 } }] } }),
      );
      const whole = await byHand.buckets.findByName(name);
      const losses =
        title === 'Garage'
          ? [status.ownerMark, name].map(
              (globalAlias) => () => server.call('RemoveBucketAlias', { bucketId: whole.id, globalAlias }),
            )
          : [() => server.s3.must('DELETE', `/${name}?tagging`)];
      for (const lose of losses) {
        await lose();
        await eventually(async () => assert.deepEqual(await byHand.buckets.findByName(name), whole));
      }
      await byHand.buckets.remove(whole);
      await kube.event(team, 'BucketVanished', new RegExp(name));
      await eventually(async () => assert.deepEqual((await byHand.buckets.findByName(name)).marks, whole.marks));
      await kube.ready(bucketIn(team));
      await world.assertQuiet(team, proxy, /GetKeyInfo|user-info/);
      await kube.delete(namespace(team));
    });

    test('an existing bucket is adopted by its exact name, unless another owner has marked it', async () => {
      const { space } = await setUp();
      const [free, marked] = [unique('free'), unique('marked')];
      for (const name of [free, marked]) await byHand.buckets.create({ name });
      await byHand.buckets.addMark(marked, ownerMark(space.name, marked, 'staging'));
      if (title === 'Garage') await byHand.buckets.addName(await byHand.buckets.findByName(free), `${free}-alias`);
      const adopt = (name) =>
        kube.apply(space.item('Bucket', name, { naming: 'Exact', adopt: true, deletionPolicy: 'Delete' }));
      await kube.ready(await adopt(free));
      const { names, marks } = await byHand.buckets.findByName(free);
      assert.deepEqual([names.length, marks], [title === 'Garage' ? 2 : 1, [ownerMark(space.name, free, 'prod')]]);
      const refused = await adopt(marked);
      assert.match((await kube.reaches(refused, 'Failed', 'OwnedByAnother')).message, /in cluster staging/);
      await kube.delete(refused);
      await kube.gone(refused);
      assert.deepEqual((await byHand.buckets.findByName(marked)).marks, [ownerMark(space.name, marked, 'staging')]);
    });

    test('without a cluster id nothing is marked, and setting one marks what is ours', async () => {
      const { team, bucketIn } = await setUp(ONLY_EVENTS);
      const { name, reported: status } = await open(bucketIn(team));
      assert.equal(conditionOf(status, 'Reclaimable').reason, 'NoClusterId');
      assert.deepEqual((await byHand.buckets.findByName(name)).marks, []);
      await world.useWorker(ON_EVENTS);
      await eventually(async () =>
        assert.deepEqual((await byHand.buckets.findByName(name)).marks, [ownerMark(team, 'backups', 'prod')]),
      );
    });

    if (title === 'Garage') {
      test('what Garage lacks is refused by name, before any write', async () => {
        const { proxy, space } = await setUp();
        proxy.clear();
        const cases = {
          versioning: space.item('Bucket', 'versioned', { versioning: true }),
          'anonymous access': space.item('Bucket', 'open', { anonymous: 'Public' }),
          'lifecycle transitions': space.item('Bucket', 'moving', {
            lifecycle: { rules: [{ transitions: [{ days: 1, storageClass: 'COLD' }] }] },
          }),
          tiers: space.item('Tier', 'cold', {
            name: 'COLD',
            type: 'gcs',
            gcs: { bucket: 'b' },
            credsSecret: { name: 'root' },
          }),
          policies: space.item('Policy', 'policy', { document: { inline: '{}' } }),
          users: space.item('User', 'user', {}),
        };
        for (const [what, item] of Object.entries(cases))
          assert.match(
            (await kube.reaches(await kube.apply(item), 'Failed', 'Unsupported')).message,
            new RegExp(`Garage does not support ${what}`),
          );
        assert.deepEqual(proxy.writes(), []);
      });
    } else {
      test('withdrawing allowAnonymous closes a public bucket, and keeps its key', async () => {
        const { store, team, bucketIn } = await setUp();
        await kube.patch(store, { spec: { sharing: { allowAnonymous: true } } });
        const app = await open(bucketIn(team, 'backups', { anonymous: 'Download' }));
        await app.write(app.object, 'text');
        assert.equal(await s3Client(server.endpoint).read(app.object), 'text');
        await kube.patch(store, { spec: { sharing: { allowAnonymous: false } } });
        await kube.reaches(bucketIn(team), 'Failed', 'NotShared');
        assert.deepEqual(
          [await s3Client(server.endpoint).status('GET', app.object), await app.read(app.object)],
          [403, 'text'],
        );
      });
    }
  });
}
