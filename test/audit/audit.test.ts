import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { allow, asStream, MARKER, newKeys, resource, secret } from '../support/manifests.ts';
import { stopAll, tempDir, tempFile, tenantry } from '../support/processes.ts';
import { behindProxy, htmlPage } from '../support/programs/proxy.ts';
import { startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';

after(stopAll);

const APP = newKeys('app');

/** A Tenant that is applied, and audited through a proxy. */
async function auditing(server, spec, more = []) {
  const proxy = await behindProxy(server);
  const fileWith = (keys) =>
    tempFile(
      'tenant.yaml',
      asStream([
        ...[secret(undefined, 'root', keys), secret(undefined, 'app', APP), ...more],
        resource('Tenant', undefined, 'prod', { external: proxy.external, credsSecret: { name: 'root' }, ...spec }),
      ]),
    );
  const file = fileWith(server.keys);
  const applied = await tenantry(['apply', file, '--secrets-out', join(tempDir(), 'keys.yaml')]);
  assert.equal(applied.code, 0, applied.stderr);
  const runOn = async (path, ...flags) => {
    proxy.clear();
    const result = await tenantry(['audit', path, ...flags]);
    assert.deepEqual(proxy.lines(/^(?!GET)/), []);
    assert.doesNotMatch(result.stdout + result.stderr, new RegExp(MARKER));
    return result;
  };
  const run = (...flags) => runOn(file, ...flags);
  const json = async (...flags) => JSON.parse((await run('-o', 'json', ...flags)).stdout);
  return { proxy, file, fileWith, runOn, run, json };
}

const labels = (findings) => findings.map(({ check, kind, name }) => `${check} ${kind} ${name}`);
const rows = (access) =>
  Object.fromEntries(access.map((row) => [row.name, `${row.read} ${row.write} ${row.delete}: ${row.via}`]));

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
])
  describe(title, { skip }, () => {
    let server, audit;
    const addPolicy = (name, policy) =>
      server.mc('admin', 'policy', 'create', 's', name, tempFile('p.json', JSON.stringify(policy)));
    const addUser = async (name, ...policies) => {
      await server.mc('admin', 'user', 'add', 's', name, `${MARKER}-${name}`);
      if (policies.length > 0) await server.mc('admin', 'policy', 'attach', 's', ...policies, '--user', name);
    };
    before(async () => {
      server = await start();
      audit = await auditing(server, {
        buckets: [{ name: 'data', connectionSecret: { name: 'data' } }, { name: 'logs' }],
        policies: [{ name: 'browse', document: { inline: allow(['s3:ListAllMyBuckets', 's3:GetBucketLocation']) } }],
        users: [{ name: 'app', policies: ['browse'] }],
        groups: [{ name: 'staff', members: ['app'] }],
        accessKeys: [
          { name: 'reader', grants: [{ bucket: 'data', access: 'Read', prefix: 'a/' }] },
          { name: 'of-app', user: 'app', grants: [{ bucket: 'data', access: 'Read' }] },
        ],
      });
    });

    test('a server that has only what is declared has no findings', async () => {
      const { code, stdout } = await audit.run();
      assert.match(`${code} ${stdout}`, /^0 No findings\./);
    });

    test('what was made by hand is found, the riskiest first, and each says what to do', async () => {
      await server.mc('mb', 's/stray');
      await server.mc('anonymous', 'set', 'public', 's/stray');
      await server.mc('anonymous', 'set', 'download', 's/logs/www');
      await addPolicy('home', allow(['s3:*'], '${aws:username}/*'));
      await addUser('by-hand', 'readwrite');
      await addUser('boss');
      await addUser('homely', 'home');
      await addUser('gone', 'consoleAdmin');
      await server.mc('admin', 'user', 'disable', 's', 'gone');
      await server.mc('admin', 'group', 'add', 's', 'admins', 'boss');
      await server.mc('admin', 'policy', 'attach', 's', 'consoleAdmin', '--group', 'admins');
      await server.mc(
        'admin',
        'user',
        'svcacct',
        'add',
        's',
        server.keys.accesskey,
        '--access-key',
        'of-root',
        '--secret-key',
        `${MARKER}-root`,
      );

      const { code, stdout } = await audit.run('-o', 'json');
      const { findings } = JSON.parse(stdout);
      assert.deepEqual(
        [code, ...labels(findings)],
        [
          2,
          ...['public-write Bucket stray', 'public-read Bucket logs', 'public-read Bucket stray'],
          ...[
            'admin-rights User boss',
            'root-key AccessKey of-root',
            'all-buckets User boss',
            'all-buckets User by-hand',
          ],
          ...[
            'undeclared AccessKey of-root',
            'undeclared Bucket stray',
            'undeclared Group admins',
            'undeclared Policy home',
          ],
          ...['boss', 'by-hand', 'gone', 'homely'].map((name) => `undeclared User ${name}`),
        ],
      );
      assert.match(
        findings[1].message,
        /in part .*Bucket default\/prod.logs does not ask for that, so set anonymous: Private/,
      );
      assert.match(findings[3].message, /through policy consoleAdmin of group admins: take/);
      assert.ok(audit.proxy.lines().length <= 20, audit.proxy.lines().join('\n'));
      assert.match(
        (await audit.run('-o', 'markdown')).stdout,
        /^\| public-write \| Bucket stray \| anyone can write and delete/m,
      );
      assert.match((await audit.run()).stdout, /^root-key\n {2}AccessKey of-root: it is a service account of root/m);
    });

    test('--bucket says who can reach it, and through what', async () => {
      const { access } = await audit.json('--bucket', 'data');
      assert.deepEqual(Object.values(rows(access)).sort(), [
        'partly no no: the grants of AccessKey default/prod.reader',
        'yes yes yes: all rights',
        'yes yes yes: group admins, policy consoleAdmin',
        'yes yes yes: policy readwrite',
        'yes yes yes: root',
        'yes yes yes: the grants of Bucket default/prod.data',
      ]);
      assert.equal(rows((await audit.json('--bucket', 'logs')).access).anonymous, "partly no no: the bucket's policy");
      assert.match((await audit.run('--bucket', 'data')).stdout, /^by-hand +user +yes +yes +yes +policy readwrite$/m);
      const { code, stderr } = await audit.run('--bucket', 'missing');
      assert.match(`${code} ${stderr}`, /^1 --bucket: there is no bucket missing/);
    });

    test('keys past --max-key-age are found, and those with no age are counted', async () => {
      const { findings, notes } = await audit.json('--max-key-age', '1ms');
      const old = findings.filter(({ check }) => check === 'old-key');
      assert.deepEqual(
        old.map(({ name }) => name.slice(0, 6)),
        ['tnt.a.', 'tnt.k.', APP.accesskey.slice(0, 6), 'by-han', 'homely'],
      );
      assert.match(old[0].message, /set rotation on AccessKey default\/prod.reader/);
      assert.deepEqual(notes, ['Not seen: the age of 3 keys, which the server does not tell.']);
    });

    test('known findings are accepted, until their day, and an entry that matches none is named', async () => {
      const baseline = tempFile('accepted.json', (await audit.run('-o', 'json')).stdout);
      assert.match(
        await audit.run('--accept', baseline).then(({ code, stdout }) => `${code} ${stdout}`),
        /^0 No findings, and 15 accepted/,
      );
      const refreshed = tempFile('accepted.json', (await audit.run('-o', 'json', '--accept', baseline)).stdout);
      assert.equal((await audit.run('--accept', refreshed)).code, 0);
      const entries = [
        'findings:',
        "  - { check: undeclared, name: '*', reason: before Git }",
        '  - { check: public-read, kind: Bucket, name: stray, until: 2001-01-31 }',
        '  - { check: public-read, name: logs, store: prod, until: 2999-01-31 }',
        '  - { check: website, name: logs }',
      ];
      const { findings, notes } = await audit.json('--accept', tempFile('accepted.yaml', entries.join('\r\n')));
      assert.deepEqual(labels(findings).slice(0, 3), [
        'public-write Bucket stray',
        'public-read Bucket stray',
        'admin-rights User boss',
      ]);
      assert.equal(findings.length, 6);
      assert.match(
        notes.join('\n'),
        /yaml:3: public-read of stray was accepted only until 2001-01-31\n.*yaml:5: website of logs was not found/,
      );
    });

    test('a key that only reads, and only some buckets, still finds the public ones and says what it cannot see', async () => {
      const admin = ['ExportIAM', 'ExportBucketMetadata', 'ListTier', 'ServerInfo', 'ListServiceAccounts'].map(
        (action) => `admin:${action}`,
      );
      await addPolicy('scoped', {
        ...allow(['s3:*'], 'data*'),
        Statement: [...allow(['s3:*'], 'data*').Statement, { Effect: 'Allow', Action: admin }],
      });
      await addUser('scoped', 'scoped');
      const { code, stdout, stderr } = await audit.runOn(
        audit.fileWith({ accesskey: 'scoped', secretkey: `${MARKER}-scoped` }),
      );
      assert.equal(code, 2, stderr);
      assert.match(
        stdout,
        /Bucket stray: anyone can write[^]*Not seen: event targets[^]*Not seen: any bucket that the store's key may not list/,
      );
    });

    test('a root key that may not export is read one by one, finds the same, and fails for the keys that it cannot see', async () => {
      const expected = labels((await audit.json()).findings);
      const denial = { Effect: 'Deny', Action: ['admin:ExportIAM', 'admin:ExportBucketMetadata'] };
      const [all] = allow(['s3:*']).Statement;
      await addPolicy('no-export', {
        Version: '2012-10-17',
        Statement: [all, { Effect: 'Allow', Action: ['admin:*'] }, denial],
      });
      await addUser('auditor', 'no-export');
      const { code, stdout, stderr } = await audit.runOn(
        audit.fileWith({ accesskey: 'auditor', secretkey: `${MARKER}-auditor` }),
        '-o',
        'json',
      );
      const { findings, errors } = JSON.parse(stdout);
      const unseen = expected.filter((label) => !labels(findings).includes(label));
      assert.deepEqual(unseen, ['root-key AccessKey of-root', 'undeclared AccessKey of-root'], stderr);
      assert.match(`${code} ${errors}`, /^1 .*not seen: any keys of .*root.* could not be listed/);
    });

    test("a gateway's refusal, or a key's short list of buckets, is never taken for none", async (t) => {
      t.after(() => audit.proxy.heal());
      for (const [refused, status] of [
        [/export-bucket-metadata|\?policy/, 403],
        [/export-bucket-metadata|\?policy/, 404],
        [/export-iam/, 404],
      ]) {
        audit.proxy.fail(refused, htmlPage(status));
        const { code, stdout, stderr } = await audit.run();
        assert.match(`${code} ${stderr}`, new RegExp(`^1 .*not seen: .*HTTP ${status}`));
        assert.match(stdout, /that could not be read: \d/);
      }
      audit.proxy.fail(/export-bucket-metadata/, htmlPage(404));
      const scoped = await audit.runOn(audit.fileWith({ accesskey: 'scoped', secretkey: `${MARKER}-scoped` }));
      assert.match(`${scoped.code} ${scoped.stderr}`, /^1 .*not seen: any bucket that the store's key may not list/s);
    });
  });

test('on MinIO, tiers, event targets and replication that were set by hand are found', async () => {
  const [server, remote] = await Promise.all([
    startMinio({
      more: { MINIO_NOTIFY_WEBHOOK_ENABLE_hook: 'on', MINIO_NOTIFY_WEBHOOK_ENDPOINT_hook: 'http://127.0.0.1:1' },
    }),
    startMinio(),
  ]);
  const audit = await auditing(server, { buckets: [{ name: 'data', versioning: true }] });
  const { accesskey, secretkey } = remote.keys;
  await remote.mc('mb', '--with-versioning', 's/copy', 's/cold');
  await server.mc(
    'replicate',
    'add',
    's/data',
    '--remote-bucket',
    `${remote.endpoint.replace('//', `//${accesskey}:${secretkey}@`)}/copy`,
  );
  await server.mc(
    'ilm',
    'tier',
    'add',
    'minio',
    's',
    'COLD',
    '--endpoint',
    remote.endpoint,
    '--access-key',
    accesskey,
    '--secret-key',
    secretkey,
    '--bucket',
    'cold',
  );
  const { findings } = await audit.json();
  assert.deepEqual(labels(findings), [
    'replication Bucket data',
    'undeclared EventTarget hook',
    'undeclared Tier COLD',
  ]);
  assert.equal(findings[0].destination, `${remote.endpoint}/copy`);
  const elsewhere = tempFile(
    'accepted.yaml',
    'findings: [{ check: replication, name: data, destination: https://elsewhere/copy }]',
  );
  assert.equal((await audit.json('--accept', elsewhere)).findings.length, 3);
});

test('on Garage, websites, keys, their rights and admin tokens are found', async () => {
  const garage = await startGarage();
  const audit = await auditing(garage, {
    buckets: [
      {
        name: 'data',
        connectionSecret: { name: 'data' },
        lifecycle: { rules: [{ id: 'old', expiration: { days: 3 } }] },
      },
      { name: 'logs' },
    ],
    accessKeys: [{ name: 'reader', grants: [{ bucket: 'data', access: 'Read' }] }],
  });
  assert.deepEqual((await audit.json()).findings, []);

  await garage.garage('bucket', 'create', 'site');
  await garage.garage('bucket', 'website', '--allow', 'site');
  const { accessKeyId } = await garage.call('CreateKey', { name: 'backup', allow: { createBucket: true } });
  for (const bucket of ['data', 'logs', 'site'])
    await garage.garage('bucket', 'allow', bucket, '--read', '--key', accessKeyId);
  const { id: unnamed } = await garage.call('CreateBucket', {
    localAlias: { accessKeyId, alias: 'mine', allow: { owner: true } },
  });
  await garage.call('CreateAdminToken', { name: 'ci', scope: ['*'] });
  await garage.call('CreateAdminToken', { name: 'metrics', scope: ['Metrics'] });
  const { findings } = await audit.json('--max-key-age', '1ms');
  assert.deepEqual(labels(findings.filter(({ check }) => check !== 'old-key')), [
    ...['website Bucket site', `admin-rights AccessKey ${accessKeyId}`, 'admin-rights AdminToken ci'],
    ...[`all-buckets AccessKey ${accessKeyId}`, `undeclared AccessKey ${accessKeyId}`],
    ...[`undeclared Bucket ${unnamed}`, 'undeclared Bucket site'],
  ]);
  assert.equal(findings.filter(({ check }) => check === 'old-key').length, 3);
  assert.deepEqual(rows((await audit.json('--bucket', 'site')).access), {
    anonymous: "yes no no: the bucket's website",
    root: 'partly partly partly: the admin API',
    ci: 'partly partly partly: the admin API',
    [accessKeyId]: 'yes no no: a grant: read',
  });
});

test('apply reads many new buckets back at once, finds a write that was lost, and plan then reads them at once too', async () => {
  const minio = await startMinio();
  const proxy = await behindProxy(minio);
  const buckets = Array.from({ length: 25 }, (_, index) => ({ name: `data-${index}`, anonymous: 'Download' }));
  const tenant = resource('Tenant', undefined, 'prod', {
    external: proxy.external,
    credsSecret: { name: 'root' },
    buckets,
  });
  const file = tempFile('tenant.yaml', asStream([secret(undefined, 'root', minio.keys), tenant]));
  proxy.failOnce(/^PUT \/data-7\?policy/, (response) => response.writeHead(204).end());
  assert.match((await tenantry(['apply', file])).stdout, /^Applied: 25 changed/m);
  assert.deepEqual(
    proxy.lines(/data-3/).map((line) => line.split(' ')[0]),
    ['GET', 'PUT', 'PUT'],
  );
  assert.match(await minio.s3.read('/data-7?policy'), /GetObject/);
  proxy.clear();
  assert.match((await tenantry(['plan', file])).stdout, /^No changes/);
  assert.deepEqual(proxy.lines(/data-/), []);
});

test('bad input names the cause and the fix', async () => {
  const external = { backend: 'minio', endpoint: 'http://127.0.0.1:1' };
  const tenant = resource('Tenant', undefined, 'prod', { external, credsSecret: { name: 'root' } });
  const [bare, whole] = [[tenant], [tenant, secret(undefined, 'root', APP)]].map((objects) =>
    tempFile('t.yaml', asStream(objects)),
  );
  const accepting = (text) => [whole, '--accept', tempFile('accepted.yaml', text)];
  for (const [args, message] of [
    [[], /either the files .* or --cluster/],
    [[whole, '--cluster'], /either the files .* or --cluster/],
    [[bare], /Secret root is not in the files: add it, or pass --cluster/],
    [[whole], /ObjectStore default\/prod: .*port-forward/],
    [[whole, '--store', 'other'], /no store other: use one of default\/prod/],
    [[whole, '--max-key-age', '90'], /with its unit, such as 90d/],
    [[whole, '--bucket', 's3://data'], /no scheme and no path/],
    [accepting('- { check: website, name: a }'), /accepted.yaml:1: put the entries in a list under "findings:"/],
    [
      accepting('findings:\n  - { check: public, name: a }'),
      /accepted.yaml:2: findings\[0\].check: .*use one of public-write/,
    ],
    [accepting('findings:\n  - { check: website, nmae: a }'), /did you mean "name"/],
    [accepting('findings:\n  - { check: website, name: a, until: 2030-02-30 }'), /until: there is no such day/],
  ]) {
    const { code, stderr } = await tenantry(['audit', ...args]);
    assert.match(`${code} ${stderr}`, new RegExp(`^1 .*${message.source}`, 's'));
  }
});
