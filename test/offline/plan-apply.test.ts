import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { ownerMark } from '../../engine/kinds/bucket/naming.ts';
import { newCa } from '../support/certificates.ts';
import { startFakeRustfs } from '../support/fakes/rustfs.ts';
import { allow, asStream, MARKER, newKeys, newSecret, resource, secret, unique } from '../support/manifests.ts';
import { freePort } from '../support/ports.ts';
import { eventually, stopAll, tempFile, tenantry } from '../support/processes.ts';
import { afterDoing, behindProxy, s3Error } from '../support/programs/proxy.ts';
import { s3Client } from '../support/s3.ts';
import { backendFor, startGarage, startMinio } from '../support/programs/servers.ts';

let minio, cold, proxy;
before(async () => {
  [minio, cold] = await Promise.all([startMinio(), startMinio()]);
  await cold.s3.write('/cold');
});
after(stopAll);

async function command(args, spec, { more = [], server = proxy, env } = {}) {
  const secrets = [
    secret(undefined, 'root', server.keys),
    secret(undefined, 'cold', cold.keys),
    secret(undefined, 'app', APP),
  ];
  const tenant = resource('Tenant', undefined, 'prod', {
    external: server.external,
    credsSecret: { name: 'root' },
    ...spec,
  });
  const result = await tenantry([args[0], '-', ...args.slice(1)], {
    input: asStream([...secrets, tenant, ...more]),
    env,
  });
  assert.ok(!(result.stdout + result.stderr).includes(MARKER));
  return result;
}
const APP = newKeys();
const tierNamed = (name) => ({
  name,
  type: 'minio',
  minio: { endpoint: cold.endpoint, bucket: 'cold', prefix: `${name}/` },
  credsSecret: { name: 'cold' },
});

/** MinIO moves an object in the background, and an apply that looks before then says that it is waiting. */
function answerTrialOnceMoved(proxy) {
  proxy.fail(/^PUT \/tnt\.proof\/COLD\//, async (response, forward) => {
    const { url } = proxy.requests.findLast(({ line }) => line.startsWith('PUT /tnt.proof/COLD/'));
    await forward();
    await eventually(async () => (await minio.s3.storageClass(url)) === 'COLD');
    response.end();
  });
}

test('plan shows and writes nothing; apply converges in order; then neither has anything to do', async () => {
  proxy = await behindProxy(minio);
  answerTrialOnceMoved(proxy);
  const spec = {
    tiers: [tierNamed('COLD')],
    policies: [{ name: 'app', document: { inline: allow(['s3:GetObject']) } }],
    users: [{ name: 'app', policies: ['app'] }],
    buckets: [
      {
        name: 'logs',
        lifecycle: {
          rules: [{ id: 'old', transitions: [{ days: 9, storageClass: 'COLD' }], expiration: { days: 365 } }],
        },
      },
    ],
  };
  const plan = await command(['plan'], spec);
  assert.deepEqual([plan.code, proxy.writes()], [2, []]);
  assert.match(
    plan.stdout,
    /^Tier COLD\n {2}\+ tier: [^]*^User app\n {2}\+ user[^]*Plan: 4 to change \(3 risky\), 0 unchanged, 0 in error.\nNot seen: .*\n$/m,
  );
  const applied = await command(['apply'], spec);
  assert.deepEqual([applied.code, applied.stderr], [0, '']);
  assert.match(applied.stdout, /\[4\/4\][^]*Applied: 4 changed, 0 unchanged, 0 failed/);
  const changesIn = ({ stdout }) => stdout.match(/^ {2}.*/gm).sort();
  assert.deepEqual(changesIn(plan), changesIn(applied));

  proxy.clear();
  for (const verb of ['plan', 'apply'])
    assert.deepEqual(await command([verb], spec), {
      code: 0,
      stdout: 'No changes. Items that already match: 4.\n',
      stderr: '',
    });
  assert.deepEqual([proxy.writes(), proxy.lines(/tier\/COLD/)], [[], []]);
  assert.match((await command(['apply', '--rotate'], spec)).stdout, /Tier COLD\n {2}~ key\n/);
  assert.equal(proxy.lines(/^POST .*tier\/COLD/).length, 1);
});

test('risky changes stand out, field by field, in each format', async () => {
  proxy = await behindProxy(minio);
  const bucket = (days, more) => ({
    buckets: [
      { name: 'risky', objectLock: true, lifecycle: { rules: [{ id: '`a`|<b>', expiration: { days } }] }, ...more },
    ],
  });
  await command(['apply'], bucket(365));
  const spec = bucket(30, { anonymous: 'Download', objectLockConfiguration: { mode: 'Compliance', years: 7 } });
  const { summary, items } = JSON.parse((await command(['plan', '-o', 'json'], spec)).stdout);
  assert.deepEqual(summary, { changed: 1, unchanged: 0, failed: 0, risky: 1 });
  assert.deepEqual(
    items[0].changes.map(({ field, before, after, risk }) => [
      field,
      before,
      after,
      /public|compliance|expiry/.exec(risk)[0],
    ]),
    [
      ['anonymous', 'Private', 'Download', 'public'],
      ['objectLockConfiguration', undefined, { mode: 'Compliance', years: 7 }, 'compliance'],
      ['lifecycle[`a`|<b>].expiration.days', 365, 30, 'expiry'],
    ],
  );
  assert.match(
    (await command(['plan', '-o', 'markdown'], spec)).stdout,
    /> \[!WARNING\]\n> - \*\*Bucket risky\*\*: the bucket becomes public[^]*rule \\`a\\`\\\|\\<b\\>[^]*```diff\n! anonymous/,
  );
  const coloured = async (env) => (await command(['plan'], spec, { env })).stdout.includes('\u001b[31m');
  assert.deepEqual([await coloured({ FORCE_COLOR: '1' }), await coloured({ CI: 'true' })], [true, false]);
});

test('every error in the files comes before the first call', async () => {
  proxy = await behindProxy(minio);
  const spec = {
    users: [{ name: 'nobody' }],
    buckets: [{ name: 'fine' }, { name: 'with-key', connectionSecret: { name: 's3' } }],
  };
  const more = [
    ['suffixed', { name: 'other' }],
    ['twin', { name: 'fine', naming: 'Exact' }],
    ['lost', { name: 'lost', naming: 'Exact', storeRef: { name: 'nowhere' } }],
  ].map(([name, fields]) => resource('Bucket', undefined, name, { storeRef: { name: 'prod' }, ...fields }));
  const { code, stderr } = await command(['apply'], spec, { more });
  assert.deepEqual([code, proxy.requests], [1, []]);
  assert.match(
    stderr,
    /^<stdin>:7: spec.users\[0\].credsSecret: Secret nobody is not in the files.*\n.*:7: spec.buckets\[1\].connectionSecret: .*pass --secrets-out.*\n.*:9: spec.naming: a Suffixed bucket needs a cluster.*\n.*:11: .*also claims fine.*\n.*:13: spec.storeRef: .*not in the files.*\n$/,
  );
});

test("a used prefix and another owner's mark still need their checks, and what depends on them does not wait", async () => {
  proxy = await behindProxy(minio);
  await cold.s3.write('/cold/USED/old', 'data');
  await backendFor(minio).buckets.create({ name: 'marked' });
  await backendFor(minio).buckets.addMark('marked', ownerMark('default', 'prod.marked', 'east'));
  const spec = {
    tiers: [tierNamed('USED')],
    buckets: [
      { name: 'marked', versioning: true },
      { name: 'waits', lifecycle: { rules: [{ transitions: [{ days: 1, storageClass: 'USED' }] }] } },
    ],
  };
  const { code, stderr } = await command(['apply', '--timeout', '1h'], spec);
  assert.equal(code, 1);
  for (const message of [
    /RemoteNotEmpty: .*adopt: true/,
    /OwnedByAnother: .*in cluster east/,
    /WaitingForTier: .*USED, which is Failed/,
  ])
    assert.match(stderr, message);
  assert.equal(
    (await command(['apply', '--cluster-id', 'east'], { ...spec, tiers: [{ ...spec.tiers[0], adopt: true }] })).code,
    0,
  );
});

test('apply retries a transient failure until it passes, or until --timeout', async () => {
  proxy = await behindProxy(minio);
  const spec = { buckets: [{ name: unique('slow') }] };
  proxy.fail(/^PUT/, s3Error(503, 'SlowDown'));
  const late = await command(['apply', '--timeout', '1s'], spec);
  assert.deepEqual(
    [late.code, /retrying: .*SlowDown[^]*x ServerUnavailable/.test(late.stderr)],
    [1, true],
    late.stderr,
  );
  proxy.clear();
  const patient = command(['apply'], spec);
  await eventually(() => proxy.writes().length >= 2);
  proxy.heal();
  assert.equal((await patient).code, 0);
});

test('a write that took effect is reported as a change, whatever became of its reply', async () => {
  const server = await behindProxy(minio);
  const name = unique('logs');
  const apply = (days) =>
    command(
      ['apply'],
      { buckets: [{ name, lifecycle: { rules: [{ id: 'old', expiration: { days } }] } }] },
      { server },
    );
  const unavailable = s3Error(503, 'SlowDown');
  const [write, read] = [/^PUT .*lifecycle/, /^GET .*lifecycle/];
  const hangUp = (response) => response.destroy();
  const unavailableToReadToo = (response) => {
    server.failOnce(read, unavailable);
    unavailable(response);
  };
  const mishaps = [afterDoing(unavailable), afterDoing(hangUp), afterDoing(unavailableToReadToo), unavailable];
  await apply(10);
  for (const [index, mishap] of mishaps.entries()) {
    server.failOnce(write, mishap);
    const { stdout } = await apply(11 + index);
    assert.equal(stdout.match(/expiration\.days/g)?.length, 1, `${index}: ${stdout}`);
    assert.match(stdout, /Applied: 1 changed/);
    assert.match(await minio.s3.read(`/${name}?lifecycle`), new RegExp(`<Days>${11 + index}<`));
  }
});

test('a tier that RustFS saved while it answered with an error is proved like any other', async () => {
  const rustfs = await startFakeRustfs();
  rustfs.admin.moves = false;
  const remote = { secrets: [cold.keys.secretkey], buckets: new Map([['cold', { objects: new Map() }]]) };
  const endpoint = 'https://cold.example.com';
  rustfs.admin.remotes.set(endpoint, remote);
  const server = await behindProxy(rustfs);
  const message = 'tier add failed. Remote tier mutation recovery changed before publish';
  server.failOnce(/^PUT .*tier/, afterDoing(s3Error(500, 'TierAddFailed', message)));
  const tier = tierNamed('COLD');
  const tiers = [{ ...tier, minio: { ...tier.minio, endpoint }, proof: { timeoutSeconds: 1 } }];
  const { code, stdout, stderr } = await command(['apply'], { tiers }, { server });
  assert.equal(code, 1, stdout);
  assert.match(stderr, /\+ tier: [^]*NotTransitioning/);
});

test('plan and apply do not ask who the server is, and plan shows what waits for a restart or an alias', async () => {
  proxy = await behindProxy(minio);
  proxy.fail(/v3\/info(\?|$)/, s3Error(503, 'SlowDown'));
  const name = unique('uploads');
  assert.equal((await command(['apply', '--timeout', '1s'], { buckets: [{ name }] })).code, 0);
  const events = await command(['plan'], {
    eventTargets: [{ name: 'hook', webhook: { endpoint: 'http://hook.test' } }],
    buckets: [{ name, notifications: [{ target: 'hook', events: ['s3:ObjectCreated:*'] }] }],
  });
  assert.deepEqual(
    [events.code, /until the server is restarted[^]*\+ notifications/.test(events.stdout)],
    [2, true],
    events.stdout,
  );

  const site = {
    buckets: [{ name: 'site', aliases: ['www.example.com'] }],
    accessKeys: [{ name: 'site', grants: [{ bucket: 'www.example.com', access: 'Read' }] }],
  };
  const planned = await command(['plan', '--secrets-out', tempFile('keys.yaml', '')], site, {
    server: await startGarage(),
  });
  assert.equal(planned.code, 2, planned.stdout);
});

test('what is disabled gets its new rights while it is off, and is not enabled while it has old ones', async () => {
  proxy = await behindProxy(await startMinio());
  const spec = (disabled, policies, access) => ({
    buckets: [{ name: 'data' }],
    users: [{ name: 'app', disabled, policies }],
    groups: [{ name: 'staff', disabled, policies }],
    accessKeys: [{ name: 'job', credsSecret: { name: 'job' }, disabled, grants: [{ bucket: 'data', access }] }],
  });
  const more = [secret(undefined, 'job', newKeys())];
  const apply = (...state) => command(['apply', '--timeout', '1s'], spec(...state), { more });
  const mustApply = async (...state) => {
    const { code, stderr } = await command(['apply'], spec(...state), { more });
    assert.equal(code, 0, stderr);
  };
  const enabling = /status=enabled|add-user/;
  await mustApply(false, ['readwrite'], 'ReadWrite');
  await mustApply(true, [], 'Read');
  proxy.clear();
  await mustApply(true, ['readwrite'], 'ReadWrite');
  assert.deepEqual(proxy.lines(enabling), []);

  proxy.fail(/import-iam|set-user-or-group-policy|add-canned-policy/, s3Error(403, 'AccessDenied'));
  const refused = await apply(false, ['readonly'], 'Read');
  assert.deepEqual([refused.code, proxy.lines(enabling)], [1, []]);
  proxy.heal();
  await mustApply(false, ['readonly'], 'Read');
  assert.equal(await s3Client(proxy.url, APP).status('PUT', '/data/object', 'text'), 403);
});

test('on MinIO, the action * reaches only the buckets that its statement names', async () => {
  const server = await startMinio();
  const spec = {
    buckets: [{ name: 'ours' }, { name: 'theirs' }],
    policies: [{ name: 'all-of-ours', document: { inline: allow(['*'], 'ours/*') } }],
    users: [{ name: 'app', policies: ['all-of-ours'] }],
  };
  assert.equal((await command(['apply'], spec, { server })).code, 0);
  const put = (bucket) => s3Client(server.endpoint, APP).status('PUT', `/${bucket}/object`, 'text');
  assert.deepEqual([await put('ours'), await put('theirs')], [200, 403]);
  assert.match((await command(['plan'], spec, { server })).stdout, /^No changes/m);
});

test('a pooled Tenant needs --endpoint, and is then provisioned through it', async () => {
  const server = await startFakeRustfs();
  const spec = {
    external: undefined,
    pools: [{ name: 'a', servers: 1, persistence: { volumesPerServer: 1 } }],
    buckets: [{ name: 'data' }],
  };
  assert.match((await command(['apply'], spec, { server })).stderr, /spec.pools: pools need a cluster.*--endpoint/);
  assert.equal((await command(['apply', '--endpoint', server.endpoint], spec, { server })).code, 0);
  assert.ok(server.buckets.has('data'));
});

test('a wrong key, a wrong backend, an untrusted certificate and a skewed clock each have their own message', async () => {
  const certificate = newCa().issue('127.0.0.1');
  const [secure, garage] = await Promise.all([startMinio({ certificate }), startGarage()]);
  const earlier = 'globalThis.Date = class extends Date { constructor(at = Date.now() - 2e8) { super(at); } };';
  const skewed = { NODE_OPTIONS: `--require ${tempFile('skew.cjs', earlier)}` };
  const as = (server, external) => ({ ...server, external: { ...server.external, ...external } });
  const cases = [
    [
      { server: { ...minio, keys: { ...minio.keys, secretkey: newSecret() } } },
      /InvalidCredentials: the server does not accept the root key/,
    ],
    [{ server: { ...garage, keys: { token: newSecret() } } }, /InvalidCredentials/],
    [{ server: as(minio, { backend: 'rustfs' }) }, /WrongBackend: .*does not answer as RustFS/],
    [
      { server: { external: { backend: 'minio', endpoint: garage.endpoint }, keys: minio.keys } },
      /WrongBackend: .*does not answer as MinIO/,
    ],
    [{ server: as(garage, { adminEndpoint: minio.endpoint }) }, /WrongBackend: .*does not answer as Garage/],
    [{ server: secure }, /UntrustedCertificate: .*set caSecret/],
    [{ server: minio, env: skewed }, /ClockSkew: .*synchronise/],
  ];
  for (const [options, message] of cases) {
    const { code, stderr } = await command(['apply', '--timeout', '1h'], {}, options);
    assert.deepEqual([code, message.test(stderr)], [1, true], stderr);
  }
  assert.equal((await command(['plan', '--ca-file', join(certificate.dir, 'ca.crt')], {}, { server: secure })).code, 0);
  assert.match(
    (await command(['plan'], {}, { server: as(minio, { endpoint: `http://127.0.0.1:${await freePort()}` }) })).stdout,
    /Unreachable: .*ECONNREFUSED/,
  );
});

test('addresses, sizes and Secrets are taken as people write them, and then there is nothing to change', async () => {
  proxy = await behindProxy(minio);
  const [name, { accesskey, secretkey }] = [unique('office'), newKeys()];
  const [statement] = allow(['s3:GetObject'], `${name}/*`).Statement;
  const Condition = {
    IpAddress: { 'aws:SourceIp': ['127.0.0.1', '203.0.113.7/24', '2001:db8::1'] },
    DateGreaterThan: { 'aws:CurrentTime': '2020-01-01T02:00:00+02:00' },
    Bool: { 'aws:SecureTransport': false },
  };
  const policyWith = (more) => ({
    inline: { Version: '2012-10-17', Statement: [{ ...statement, Condition, ...more }] },
  });
  const spec = {
    credsSecret: { name: 'chart' },
    policies: [{ name, document: policyWith() }],
    users: [{ name: 'aws', policies: [name] }],
    buckets: [{ name, quota: { size: '10GB' }, policy: policyWith({ Principal: '*' }) }],
  };
  const more = [
    secret(undefined, 'chart', { rootUser: minio.keys.accesskey, rootPassword: minio.keys.secretkey }),
    secret(undefined, 'aws', { AWS_ACCESS_KEY_ID: accesskey, AWS_SECRET_ACCESS_KEY: secretkey }),
  ];
  const applied = await command(['apply'], spec, { more });
  assert.equal(applied.code, 0, applied.stderr);
  assert.match((await command(['plan'], spec, { more })).stdout, /^No changes/);
  assert.equal(JSON.parse(await minio.mc('quota', 'info', '--json', `s/${name}`)).quota, 10_000_000_000);
  await minio.s3.write(`/${name}/object`, 'text');
  assert.equal(await s3Client(minio.endpoint, { accesskey, secretkey }).read(`/${name}/object`), 'text');
});
