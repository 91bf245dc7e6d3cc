import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { load, loadAll } from 'js-yaml';
import { startFakeRustfs } from '../support/fake-rustfs.ts';
import { allow, asStream, MARKER, newKeys, secret } from '../support/manifests.ts';
import { stopAll, tempFile, tenantry } from '../support/processes.ts';
import { behindProxy } from '../support/proxy.ts';
import { s3Client } from '../support/s3.ts';
import { backendFor, startGarage, startMinio } from '../support/servers.ts';

after(stopAll);

async function importFrom({ external: { backend, endpoint, adminEndpoint }, keys }) {
  const env = {
    AWS_ACCESS_KEY_ID: keys.accesskey,
    AWS_SECRET_ACCESS_KEY: keys.secretkey,
    GARAGE_ADMIN_TOKEN: keys.token,
  };
  const { code, stdout, stderr } = await tenantry(
    [
      'import',
      '--backend',
      backend,
      '--endpoint',
      endpoint,
      ...(adminEndpoint ? ['--admin-endpoint', adminEndpoint] : []),
    ],
    { env },
  );
  assert.deepEqual([code, stdout.includes(MARKER)], [0, false], stderr);
  return stdout;
}

/** Imports `source`, finds nothing to change there, copies it to `empty`, and gives a function that plans against `source`. */
async function roundTrip(source, empty, secrets) {
  const text = await importFrom(source);
  const tenant = load(text);
  const run = (args, { external, keys }) => {
    const supplied = Object.entries({ 'imported-root': keys, ...secrets }).map(([name, values]) =>
      secret(undefined, name, values),
    );
    return tenantry([...args, '-'], {
      input: asStream([...supplied, { ...tenant, spec: { ...tenant.spec, external } }]),
    });
  };
  for (const name of Object.keys(secrets)) assert.ok(text.includes(`#   ${name}: `), name);
  assert.match((await run(['plan'], source)).stdout, /^No changes/m);
  const applied = await run(['apply'], empty);
  assert.equal(applied.code, 0, applied.stderr);
  assert.deepEqual(
    { ...load(await importFrom(empty)).spec, external: undefined },
    { ...tenant.spec, external: undefined },
  );
  return {
    text,
    spec: tenant.spec,
    changes: async () =>
      JSON.parse((await run(['plan', '-o', 'json'], source)).stdout)
        .items.filter(({ note }) => !note)
        .map(({ name, changes }) => ({
          name,
          changes,
        })),
  };
}

test('a MinIO set up with mc is imported, matches, and can be copied', async () => {
  const [source, empty, cold] = await Promise.all([startMinio(), startMinio(), startMinio()]);
  const [app, off, robot] = [newKeys('app'), newKeys('off'), { ...newKeys(), accesskey: 'robot' }];
  await cold.s3.write('/cold');
  const steps = [
    `ilm tier add minio s COLD --endpoint ${cold.endpoint} --access-key ${cold.keys.accesskey} --secret-key ${cold.keys.secretkey} --bucket cold --prefix hot/`,
    `admin policy create s App_RW ${tempFile('policy.json', JSON.stringify(allow(['s3:GetObject', 's3:PutObject'], 'logs/*')))}`,
    ...[app, off].map(({ accesskey, secretkey }) => `admin user add s ${accesskey} ${secretkey}`),
    `admin policy create s readonly ${tempFile('policy.json', JSON.stringify(allow(['s3:*'])))}`,
    `admin policy attach s App_RW readonly --user ${app.accesskey}`,
    `admin user disable s ${off.accesskey}`,
    `admin group add s staff ${app.accesskey}`,
    'admin policy attach s App_RW --group staff',
    `admin user svcacct add s ${app.accesskey} --access-key robot --secret-key ${robot.secretkey}`,
    ...[
      'mb s/logs s/site s/drop s/odd',
      'mb --with-lock s/audit',
      'retention set --default governance 30d s/audit',
      'version enable s/logs --excluded-prefixes tmp/',
      'encrypt set sse-s3 s/logs',
    ],
    ...[
      'quota set s/logs --size 1GiB',
      'tag set s/logs team=web',
      'anonymous set download s/site',
      'anonymous set upload s/drop',
    ],
    'ilm rule add s/logs --prefix app/ --transition-days 30 --transition-tier COLD --expire-days 365 --noncurrent-expire-days 7',
    'ilm rule add s/odd --expire-days 9 --expire-all-object-versions',
  ];
  for (const step of steps) await source.mc(...step.split(' '));

  const { text, spec, changes } = await roundTrip(source, empty, {
    'imported-tier-cold': cold.keys,
    [`imported-user-${app.accesskey}`]: app,
    [`imported-user-${off.accesskey}`]: off,
    'imported-accesskey-robot': robot,
  });
  assert.deepEqual(
    spec.buckets.map(({ name, anonymous, policy, adopt }) => `${name} ${policy ? 'policy' : anonymous} ${adopt}`),
    ['audit Private true', 'drop policy true', 'logs Private true', 'odd Private true', 'site Download true'],
  );
  assert.deepEqual(
    [spec.tiers.length, spec.policies.length, spec.users[0].policies, spec.buckets[2].quota],
    [1, 1, ['App_RW', 'readonly'], { size: '1Gi' }],
  );
  assert.match(text, /bucket odd: its lifecycle: .*expiredObjectAllVersions/);
  assert.match(await empty.mc('admin', 'user', 'info', 's', off.accesskey), /disabled/);
  assert.match(await empty.mc('admin', 'group', 'info', 's', 'staff'), new RegExp(`App_RW[^]*${app.accesskey}`));
  await s3Client(empty.endpoint, robot).write('/logs/object', 'text');
  assert.match(text, /policy readonly: /);
  assert.match(await empty.mc('version', 'info', '--json', 's/logs'), /"ExcludedPrefixes":\["tmp\/"\]/);
  await source.mc('quota', 'set', 's/logs', '--size', '2GiB');
  assert.deepEqual(await changes(), [
    { name: 'logs', changes: [{ action: 'update', field: 'quota', before: '2Gi', after: '1Gi' }] },
  ]);
});

test('a Garage set up with its own command is imported, matches, and can be copied', async () => {
  const [source, empty] = await Promise.all([startGarage(), startGarage()]);
  const steps = [
    'bucket create site',
    'bucket create logs',
    'bucket alias site www',
    'bucket website --allow site',
    'bucket set-quotas logs --max-size 1GiB --max-objects 9',
    'key create app',
    'bucket allow logs --read --write --key app',
  ];
  for (const step of steps) await source.garage(...step.split(' '));
  const [{ id }] = await source.call('ListKeys');
  const { secretAccessKey } = await source.call(`GetKeyInfo?id=${id}&showSecretKey=true`);
  const rule =
    '<Rule><ID>old</ID><Status>Enabled</Status><Expiration><Days>7</Days></Expiration><AbortIncompleteMultipartUpload><DaysAfterInitiation>1</DaysAfterInitiation></AbortIncompleteMultipartUpload></Rule>';
  const app = { accesskey: id, secretkey: secretAccessKey };
  await s3Client(source.endpoint, app, 'garage').write(
    '/logs?lifecycle',
    `<LifecycleConfiguration>${rule}</LifecycleConfiguration>`,
  );

  const watched = await behindProxy(source);
  const { text, spec, changes } = await roundTrip(watched, empty, { 'imported-accesskey-app': app });
  assert.deepEqual(
    [spec.buckets.map(({ name }) => name), spec.buckets[0].lifecycle.rules[0].expiration, watched.writes()],
    [['logs', 'site'], { days: 7 }, []],
  );
  await s3Client(empty.endpoint, app, 'garage').write('/logs/object', 'text');
  assert.match(text, /number of objects[^]*the aliases www[^]*website access/);
  await source.garage('bucket', 'set-quotas', 'logs', '--max-size', 'none');
  assert.deepEqual(await changes(), [{ name: 'logs', changes: [{ action: 'create', field: 'quota', after: '1Gi' }] }]);
  await backendFor(source).settings.quota.write('logs', 5);
  assert.deepEqual((await source.call('GetBucketInfo?globalAlias=logs')).quotas, { maxSize: 5, maxObjects: 9 });
});

test('paged listings are followed, and more than a Tenant holds becomes separate resources', async () => {
  const server = await startFakeRustfs();
  for (let index = 0; index < 2501; index++) server.createBucket(`bucket-${index}`);
  const documents = loadAll(await importFrom(server));
  assert.deepEqual([documents.length, documents[0].kind, documents.at(-1).spec.naming], [2502, 'ObjectStore', 'Exact']);
  assert.equal((await tenantry(['validate', '-'], { input: asStream(documents) })).code, 0);
});
