import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { claim, startClaimsWorld, storageClass } from '../../support/claims.ts';
import { asStream, configMap, namespace, resource, valuesOf } from '../../support/manifests.ts';
import { eventually, tempFile, tenantry } from '../../support/processes.ts';
import { ref } from '../../support/programs/kube.ts';
import { startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { s3Client } from '../../support/s3.ts';
import { without } from '../../support/tools.ts';

const sharing = { namespaces: ['team', 'rival'], allow: ['naming'] };
const servers = {};
let world, kube, cli;

async function addStore(name, start) {
  const server = (servers[name] ??= await start());
  const space = await world.space(server, name);
  const defaults = name === 'rustfs' ? { encryption: { type: 'SSE-S3' } } : undefined;
  server.tenant = (spec) => space.tenant({ sharing: { ...sharing, defaults }, ...spec });
  await kube.apply(
    server.tenant(),
    storageClass(name, name),
    storageClass(`${name}-exact`, name, { allowBucketName: 'true', reclaimPolicy: 'Retain' }),
  );
}

async function startAll() {
  world = await startClaimsWorld();
  kube = world.kube;
  cli = (...args) => tenantry(args, { env: { KUBECONFIG: world.cluster.kubeconfig } });
  await kube.apply(namespace('team'), namespace('rival'));
  await addStore('minio', startMinio);
}

before(startAll);
after(() => world.stop());

const bound = (object) => kube.reaches(object, 'Bound');
const namesake = (kind, { metadata }) => ref(kind, metadata.namespace, metadata.name);
const remove = (object) => kube.delete(object).then(() => kube.gone(object));

/** A client with nothing but the keys that Rook gives. */
async function appOf(object) {
  const [{ data }, secret] = await Promise.all(['ConfigMap', 'Secret'].map((kind) => kube.get(namesake(kind, object))));
  const { AWS_ACCESS_KEY_ID: accesskey, AWS_SECRET_ACCESS_KEY: secretkey } = valuesOf(secret);
  assert.deepEqual(Object.keys(data).sort(), [
    'BUCKET_HOST',
    'BUCKET_NAME',
    'BUCKET_PORT',
    'BUCKET_REGION',
    'BUCKET_SUBREGION',
  ]);
  const s3 = s3Client(`http://${data.BUCKET_HOST}:${data.BUCKET_PORT}`, { accesskey, secretkey }, data.BUCKET_REGION);
  return { s3, bucket: data.BUCKET_NAME, path: `/${data.BUCKET_NAME}/object` };
}

async function boundApp(object) {
  await kube.apply(object);
  await bound(object);
  return appOf(object);
}

for (const [name, start, options] of [
  ['minio', startMinio, {}],
  ['garage', startGarage, {}],
  ['rustfs', startRustfs, { skip: without('RUSTFS_BIN') }],
]) {
  describe(`claims on ${name}`, options, () => {
    before(() => addStore(name, start));

    test('claims as people write them become Bound, and a client writes and reads with their Secret and ConfigMap', async () => {
      const forms = [
        [{ generateBucketName: 'ceph-bkt', additionalConfig: null }, /^ceph-bkt-[0-9a-f]{16}$/],
        [{ generateBucketName: 'loki-', additionalConfig: { maxSize: '2G' } }, /^loki-[0-9a-f]{16}$/],
        [{ generateBucketName: 'db', bucketName: '' }, /^db-bucket-/],
        [{ generateBucketName: 'a'.repeat(60) }, /^a{46}-/],
        [{ bucketName: 'thanos', generateBucketName: 'ignored', storageClassName: `${name}-exact` }, /^thanos$/],
      ];
      await Promise.all(
        forms.map(async ([spec, expected], index) => {
          const { s3, bucket, path } = await boundApp(
            claim('team', `${name}-${index}`, { storageClassName: name, ...spec }),
          );
          assert.match(bucket, expected);
          // Under a new quota, RustFS answers 503 until it has measured the bucket.
          await eventually(() => s3.write(path, 'text'), name === 'rustfs' ? 120_000 : 0);
          assert.equal(await s3.read(path), 'text');
        }),
      );
      assert.deepEqual((await kube.get(ref('Bucket', 'team', `${name}-1`))).spec.quota, { size: '2G' });
    });

    test('under reclaimPolicy Delete an empty bucket goes, and one with objects stays for the next claim of that name', async () => {
      const [empty, filled] = ['empty', 'filled'].map((one) =>
        claim('team', `${name}-${one}`, { storageClassName: name, generateBucketName: one }),
      );
      const [gone, first] = await Promise.all([boundApp(empty), boundApp(filled)]);
      await first.s3.write(first.path, 'kept');
      await Promise.all([remove(empty), remove(filled)]);
      await kube.event('team', 'LeftBehind', new RegExp(`${first.bucket} stays`));
      assert.notEqual(await first.s3.status('GET', first.path), 200);
      const listed =
        name === 'garage' ? JSON.stringify(await servers[name].call('ListBuckets')) : await servers[name].s3.read('/');
      assert.deepEqual([listed.includes(gone.bucket), listed.includes(first.bucket)], [false, true]);

      const again = await boundApp(filled);
      assert.equal(await again.s3.read(first.path), 'kept');
    });

    test('maxObjects holds where the server has it, and is refused by name elsewhere', async () => {
      const limited = claim('team', `${name}-limited`, {
        storageClassName: name,
        generateBucketName: 'few',
        additionalConfig: { maxObjects: '1' },
      });
      if (name !== 'garage') {
        await kube.apply(limited);
        return assert.match(
          (await kube.reaches(limited, 'Failed', 'Unsupported')).message,
          /^spec.additionalConfig.maxObjects: /,
        );
      }
      const { s3, path } = await boundApp(limited);
      await s3.write(path, 'text');
      await eventually(async () => (await s3.status('PUT', `${path}-${Math.random()}`, 'text')) === 403);
    });

    test("an exact name never reaches another claim's bucket, or one that was made by hand", async () => {
      await (name === 'garage'
        ? servers[name].call('CreateBucket', { globalAlias: 'by-hand' })
        : servers[name].s3.write('/by-hand'));
      const asking = (where, bucketName) =>
        claim(where, `${name}-${bucketName}`, { storageClassName: `${name}-exact`, bucketName });
      for (const one of [asking('rival', 'thanos'), asking('rival', 'by-hand'), asking(name, 'by-hand')]) {
        await kube.apply(one);
        assert.match((await kube.reaches(one, 'Failed')).reason, /^(AlreadyExists|NameConflict|OwnedByAnother)$/);
        assert.deepEqual(
          [await kube.get(namesake('Secret', one)), await kube.get(namesake('ConfigMap', one))],
          [undefined, undefined],
        );
        await remove(one);
      }
      const owner = await appOf(claim('team', `${name}-4`));
      assert.equal(await owner.s3.read(owner.path), 'text');
    });
  });
}

test("a name that a team has chosen gets no grant of the platform's, and never goes to another team", async () => {
  await kube.apply(storageClass('exact-delete', 'minio', { allowBucketName: 'true' }));
  const dumps = (where) => claim(where, 'dumps', { storageClassName: 'exact-delete', bucketName: 'dumps' });
  await boundApp(dumps('rival'));
  const spec = {
    storeRef: { name: 'prod' },
    secret: { name: 'dumper' },
    grants: [{ bucket: 'dumps', access: 'ReadWrite' }],
  };
  const refused = await kube.reaches(
    await kube.apply(resource('AccessKey', 'minio', 'dumper', spec)),
    'Failed',
    'NotShared',
  );
  assert.match(refused.message, /bucket dumps is namespace rival's/);
  await remove(dumps('rival'));
  await kube.reaches(await kube.apply(dumps('team')), 'Failed', 'OwnedByAnother');
  await remove(dumps('team'));
});

test('what we do not have is refused by name, and a refused edit leaves a claim working', async () => {
  const spec = { storageClassName: 'minio', generateBucketName: 'edited' };
  const { s3, path } = await boundApp(claim('team', 'edited', spec));
  for (const [change, reason, message] of [
    [
      { additionalConfig: { bucketPolicy: '{}' } },
      'InvalidSpec',
      /^spec.additionalConfig.bucketPolicy: Tenantry has no such option/,
    ],
    [{ bucketName: 'exact' }, 'InvalidSpec', /^spec.bucketName: StorageClass minio does not set allowBucketName/],
    [
      { generateBucketName: 'renamed' },
      'Immutable',
      /^spec.generateBucketName: its Bucket was made for the name edited/,
    ],
  ]) {
    const edited = await kube.apply(claim('team', 'edited', { ...spec, ...change }));
    assert.match((await kube.reaches(edited, 'Failed', reason)).message, message);
    await s3.write(path, 'text');
  }
  const { code, stdout } = await cli('status', '-n', 'team', '--check');
  assert.equal(code, 1);
  assert.match(stdout, /ObjectBucketClaims\n.*team\/edited {2}Failed {2}Immutable\n.*its Bucket was made for/s);
  assert.match(stdout, /team\/minio-0 {2}Bound/);
  await bound(await kube.apply(claim('team', 'edited', spec)));
});

test("the store's sharing holds for claims, and a ConfigMap or Bucket of someone else's is left alone", async () => {
  await kube.apply(namespace('stranger'), configMap('team', 'taken', { a: 'b' }));
  const spec = { storageClassName: 'minio', generateBucketName: 'any' };
  await kube.reaches(await kube.apply(claim('stranger', 'any', spec)), 'Failed', 'NotShared');
  const taken = await kube.apply(claim('team', 'taken', spec));
  await kube.reaches(taken, 'Failed', 'ChildConflict');
  assert.equal(await kube.get(namesake('Bucket', taken)), undefined);
  await kube.delete(namesake('ConfigMap', taken));
  await bound(taken);

  const own = resource('Bucket', 'team', 'own', { name: 'own', storeRef: { name: 'prod', namespace: 'minio' } });
  await kube.ready(await kube.apply(own));
  const twin = await kube.apply(claim('team', 'own', spec));
  await kube.reaches(twin, 'Failed', 'ChildConflict');
  await remove(twin);
  await kube.ready(own);
});

test("another provisioner's claims are never touched, and one whose class comes later is taken up then", async () => {
  await kube.apply({ ...storageClass('ceph', 'minio'), provisioner: 'rook-ceph.ceph.rook.io/bucket' });
  const boundByRook = claim('rival', 'bound-by-rook', { storageClassName: 'minio', generateBucketName: 'any' });
  boundByRook.metadata.finalizers = ['objectbucket.io/finalizer'];
  const mark = world.cluster.auditMark();
  await kube.apply(boundByRook, claim('rival', 'of-rook', { storageClassName: 'ceph', generateBucketName: 'any' }));
  const early = await kube.apply(claim('team', 'early', { storageClassName: 'later', generateBucketName: 'early' }));
  await kube.apply(storageClass('later', 'minio'));
  await bound(early);
  assert.deepEqual(
    world.cluster.writes('rival', mark).filter((line) => /rook/.test(line)),
    [],
  );

  await kube.reaches(
    await kube.apply(claim('team', 'early', { ...early.spec, storageClassName: 'ceph' })),
    'Failed',
    'Immutable',
  );
  await kube.delete(storageClass('later'));
  await kube.apply(claim('team', 'early', { ...early.spec, additionalConfig: { maxSize: '1Gi' } }));
  await bound(early);
});

test('a new key reaches the Secret, and a ConfigMap that was edited is put back', async () => {
  const rotated = claim('team', 'minio-0');
  const [first, { data }] = [
    await kube.get(namesake('Secret', rotated)),
    await kube.get(namesake('ConfigMap', rotated)),
  ];
  await kube.patch(namesake('Bucket', rotated), { metadata: { annotations: { 'tenantry.dev/rotate': '1' } } });
  await kube.patch(namesake('ConfigMap', rotated), { data: { BUCKET_NAME: 'other' } });
  await eventually(async () => assert.notDeepEqual((await kube.get(namesake('Secret', rotated))).data, first.data));
  await eventually(async () => assert.deepEqual((await kube.get(namesake('ConfigMap', rotated))).data, data));
  const { s3, path } = await appOf(rotated);
  assert.equal(await s3.read(path), 'text');
});

test('plan --cluster shows what a new claim, a changed one and a removed one will do', async () => {
  const file = (...claims) => tempFile('claims.yaml', asStream(claims));
  const [same, full] = [
    claim('team', 'minio-1', {
      storageClassName: 'minio',
      generateBucketName: 'loki-',
      additionalConfig: { maxSize: '2G' },
    }),
    claim('team', 'minio-0', { storageClassName: 'minio', generateBucketName: 'ceph-bkt' }),
  ];
  assert.equal((await cli('plan', '--cluster', file(same))).code, 0);
  const moved = await cli('plan', '--cluster', file(storageClass('minio', 'nowhere')));
  assert.match(moved.stdout, /team\/minio-1.*nowhere\/prod/s);
  const larger = claim('team', 'minio-1', { ...same.spec, additionalConfig: { maxSize: '3G' } });
  const { code, stdout } = await cli(
    'plan',
    '--cluster',
    '--from',
    file(same, full),
    file(larger, claim('team', 'new', { ...full.spec, generateBucketName: 'new' })),
  );
  assert.equal(code, 2, stdout);
  for (const pattern of [/quota.*2G.*3G/, /\+ bucket.*new-/, /ceph-bkt-\w+ holds objects, and so stays/])
    assert.match(stdout, pattern);
});

test('a bucket that a Tenant has, as after a migration, is handed over to a claim', async () => {
  const { s3, tenant } = servers.minio;
  await kube.ready(await kube.apply(tenant({ buckets: [{ name: 'photo-booth-c1178d61' }] })));
  await s3.write('/photo-booth-c1178d61/object', 'from Rook');
  const photos = claim('team', 'photos', { storageClassName: 'minio', generateBucketName: 'photo-booth' });
  await boundApp(photos);
  const { code, stdout, stderr } = await cli(
    'handover',
    'bucket',
    'minio/prod.photo-booth-c1178d61',
    'team/photos',
    '--yes',
    '--cluster-id',
    'prod',
  );
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /The resource minio\/prod.photo-booth-c1178d61 can now be removed from Git/);
  await kube.ready(await kube.apply(tenant()));
  await eventually(async () => {
    const app = await appOf(photos);
    assert.equal(await app.s3.read(app.path), 'from Rook');
  });
  assert.equal((await bound(photos)).bucketName, 'photo-booth-c1178d61');
});

test('in a rebuilt cluster, claims find their data', async () => {
  await world.assertNoLeak();
  for (const program of [world.worker, world.cluster.apiserver, world.cluster.etcd]) await program.stop();
  await startAll();
  await world.useWorker({ ...world.settings, RETRY: '300ms' });
  for (const [name, spec] of [
    ['minio-0', { storageClassName: 'minio', generateBucketName: 'ceph-bkt' }],
    ['minio-4', { storageClassName: 'minio-exact', bucketName: 'thanos' }],
  ]) {
    const { s3, path } = await boundApp(claim('team', name, spec));
    assert.equal(await s3.read(path), 'text');
  }
});
