import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { loadAll } from 'js-yaml';
import { startFakeRustfs } from '../support/fakes/rustfs.ts';
import { allow, asStream, newKeys } from '../support/manifests.ts';
import { importFrom, roundTrip } from '../support/imports.ts';
import { stopAll, tempFile, tenantry } from '../support/processes.ts';
import { behindProxy } from '../support/programs/proxy.ts';
import { s3Client } from '../support/s3.ts';
import { backendFor, startGarage, startMinio } from '../support/programs/servers.ts';

after(stopAll);

test('a MinIO set up with mc is imported, matches, and can be copied', async () => {
  const keys = newKeys('root');
  const [source, empty, cold] = await Promise.all([startMinio({ keys }), startMinio({ keys }), startMinio()]);
  const [app, off, robot] = [newKeys('app'), newKeys('off'), { ...newKeys(), accesskey: 'robot' }];
  const [ofRoot, narrow] = [newKeys('ci'), newKeys('narrow')];
  const ownPolicy = tempFile('own.json', JSON.stringify(allow(['s3:PutObject'], 'logs/own/*')));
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
    `admin user svcacct add s ${source.keys.accesskey} --access-key ${ofRoot.accesskey} --secret-key ${ofRoot.secretkey}`,
    `admin user svcacct add s ${app.accesskey} --access-key ${narrow.accesskey} --secret-key ${narrow.secretkey} --policy ${ownPolicy}`,
    ...[
      'mb s/logs s/site s/drop',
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
  ];
  for (const step of steps) await source.mc(...step.split(' '));

  const { text, spec, changes } = await roundTrip(source, empty, cold.keys);
  assert.deepEqual(
    spec.buckets.map(({ name, anonymous, policy, adopt }) => `${name} ${policy ? 'policy' : anonymous} ${adopt}`),
    ['audit Private true', 'drop policy true', 'logs Private true', 'site Download true'],
  );
  assert.deepEqual(
    [spec.tiers.length, spec.policies.length, spec.users[0].policies, spec.buckets[2].quota],
    [1, 1, ['App_RW', 'readonly'], { size: '1Gi' }],
  );
  assert.match(await empty.mc('admin', 'user', 'info', 's', off.accesskey), /disabled/);
  assert.match(await empty.mc('admin', 'group', 'info', 's', 'staff'), new RegExp(`App_RW[^]*${app.accesskey}`));
  await s3Client(empty.endpoint, robot).write('/logs/object', 'text');
  for (const { endpoint } of [source, empty]) {
    const put = (who, path) => s3Client(endpoint, who).status('PUT', path, 'text');
    assert.deepEqual(
      [await put(ofRoot, '/site/a'), await put(narrow, '/logs/own/a'), await put(narrow, '/logs/a')],
      [200, 200, 403],
    );
  }
  assert.match(text, /until you add a credsSecret:[^]*tier COLD[^]*policy readonly: /);
  assert.match(await empty.mc('version', 'info', '--json', 's/logs'), /"ExcludedPrefixes":\["tmp\/"\]/);
  await source.mc('quota', 'set', 's/logs', '--size', '2GiB');
  await source.mc('ilm', 'rule', 'add', 's/site', '--expire-days', '1');
  const [logs, site] = await changes();
  assert.deepEqual(logs, {
    name: 'logs',
    changes: [{ action: 'update', field: 'quota', before: '2Gi', after: '1Gi' }],
  });
  assert.deepEqual(
    [site.name, site.changes[0].action, site.changes[0].before.expiration],
    ['site', 'delete', { days: 1 }],
  );
  const byHand = [
    'quota set s/drop --size 1GiB',
    'encrypt set sse-s3 s/drop',
    'tag set s/drop a=1',
    'tag set s/logs team=web&b=2',
  ];
  for (const step of byHand) await source.mc(...step.split(' '));
  assert.deepEqual(
    (await changes())
      .slice(0, 2)
      .map(({ name, changes: all }) => [name, ...all.map(({ action, field }) => `${action} ${field}`)]),
    [
      ['drop', 'delete encryption', 'delete quota', 'delete tags'],
      ['logs', 'update quota', 'delete tags.b'],
    ],
  );
});

test('a Garage set up with its own command is imported, matches, and can be copied', async () => {
  const [source, empty] = await Promise.all([startGarage(), startGarage()]);
  const steps = [
    'bucket create site',
    'bucket create logs',
    'bucket alias site example.com',
    'bucket website --allow site --index-document start.html',
    'bucket set-quotas logs --max-size 1GiB --max-objects 9',
    'key create app',
    'bucket allow logs --read --write --key app',
  ];
  for (const step of steps) await source.garage(...step.split(' '));
  const [{ id }] = await source.call('ListKeys');
  const owner = await source.call('CreateKey', { name: 'owner' });
  await source.garage('bucket', 'allow', 'site', '--read', '--owner', '--key', 'owner');
  const cors = '<CORSRule><AllowedOrigin>*</AllowedOrigin><AllowedMethod>GET</AllowedMethod></CORSRule>';
  await s3Client(source.endpoint, { accesskey: owner.accessKeyId, secretkey: owner.secretAccessKey }, 'garage').write(
    '/site?cors',
    `<CORSConfiguration>${cors}</CORSConfiguration>`,
  );
  const { secretAccessKey } = await source.call(`GetKeyInfo?id=${id}&showSecretKey=true`);
  const rule =
    '<Rule><ID>old</ID><Status>Enabled</Status><Expiration><Days>7</Days></Expiration><AbortIncompleteMultipartUpload><DaysAfterInitiation>1</DaysAfterInitiation></AbortIncompleteMultipartUpload></Rule>';
  const app = { accesskey: id, secretkey: secretAccessKey };
  await s3Client(source.endpoint, app, 'garage').write(
    '/logs?lifecycle',
    `<LifecycleConfiguration>${rule}</LifecycleConfiguration>`,
  );

  const watched = await behindProxy(source);
  const { text, spec, changes } = await roundTrip(watched, empty);
  assert.deepEqual(
    [spec.buckets.map(({ name }) => name), spec.buckets[0].lifecycle.rules[0].expiration],
    [['logs', 'site'], { days: 7 }],
  );
  await s3Client(empty.endpoint, app, 'garage').write('/logs/object', 'text');
  assert.match(text, /logs: any cors rules[^]*key owner: /);
  assert.deepEqual(spec.buckets[0].quota, { size: '1Gi', objects: 9 });
  assert.deepEqual((await empty.call('GetBucketInfo?globalAlias=logs')).quotas, { maxSize: 2 ** 30, maxObjects: 9 });
  assert.deepEqual(spec.buckets[1].cors, [{ allowedOrigins: ['*'], allowedMethods: ['GET'] }]);
  assert.match(await empty.garage('bucket', 'info', 'example.com'), /Website access: +true[^]*start.html/);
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
