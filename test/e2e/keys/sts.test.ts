// Short-lived keys, with the tokens of a real API server.
import assert from 'node:assert/strict';
import { createPrivateKey, generateKeyPairSync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { after, afterEach, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { decodeJwt, decodeProtectedHeader, SignJWT } from 'jose';
import pLimit from 'p-limit';
import { toYaml } from '../../../text/yaml.ts';
import { ROTATE_ANNOTATION } from '../../../schemas/keys/keys.ts';
import { CLIENTS, installClient, RCLONE_REMOTE, RESTIC, workplace } from '../../support/programs/clients.ts';
import { ref } from '../../support/programs/kube.ts';
import { allow, namespace, resource, secret, unique, valuesOf } from '../../support/manifests.ts';
import { eventually, mustRun, tempDir, tempFile, tenantry } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { asRestored } from '../../support/restores.ts';
import { clientFrom, keepReading } from '../../support/s3.ts';
import { backendFor, startGarage, startMinio, startOldestMinio, startRustfs } from '../../support/programs/servers.ts';
import { askFor, KEYS_NAMESPACE, mustGet, podOf, startDeadEnd, startWorldWithSts } from '../../support/sts.ts';
import { tool, without } from '../../support/tools.ts';
import { QUICK } from '../../support/world.ts';

let world, kube;
const [given, stores] = [[], []];
before(async () => {
  installClient(CLIENTS.boto3);
  installClient(CLIENTS.restic);
  kube = (world = await startWorldWithSts({ ...QUICK, RESYNC: '2s', CLUSTER_ID: 'prod' }, { NAMESPACE_RATE: 10 })).kube;
});
after(async () => {
  const logs = world.programs.map(({ output }) => output).join();
  await world.stop();
  assert.deepEqual(
    given.filter((text) => text.length > 8 && logs.includes(text)),
    [],
  );
});

const command = (...args) => tenantry(args, { env: { KUBECONFIG: world.cluster.kubeconfig } });

/** A team whose AccessKey is for the ServiceAccount `app`, unless `spec` says otherwise. */
async function teamOn(server, spec = { serviceAccounts: ['app'] }) {
  const [space, name] = [await world.space(server), unique('team')];
  const store = space.store({ sharing: { namespaces: [name] } });
  stores.push(store);
  const item = (kind, itsName, more) =>
    resource(kind, name, itsName, { name: itsName, storeRef: { name: 'prod', namespace: space.name }, ...more });
  const keyWith = (more, access = 'ReadWrite') =>
    item('AccessKey', 'key', { grants: [{ bucketRef: { name: 'data' }, access }], ...more });
  await kube.ready(
    await kube.apply(namespace(name), store, item('Bucket', 'other'), item('Bucket', 'data'), keyWith(spec)),
  );
  const values = async () => valuesOf(await kube.get(ref('Secret', name, 'key')));
  const pod = await podOf(kube, name, 'app');
  const team = {
    name,
    space,
    store,
    item,
    keyWith,
    values,
    pod,
    key: keyWith(spec),
    bucket: (await values()).BUCKET_NAME,
  };
  return Object.assign(team, {
    edit: async (...args) => kube.ready(await kube.apply(keyWith(...args))),
    writes: async ({ client }, bucket = team.bucket) => (await client.status('PUT', `/${bucket}/object`, 'x')) === 200,
    reads: async ({ client }) => (await client.status('GET', `/${team.bucket}/object`)) === 200,
    async session(more, from) {
      const token = await pod.token();
      const answer = await eventually(async () => mustGet(from ?? (await values()), token, more), 10_000);
      given.push(token, ...Object.values(answer.keys).slice(1));
      return answer;
    },
  });
}

const keysOn = async (server) => [...(await backendFor(server).generatedKeys([])).values()].flat();
const backingsOf = async (team) =>
  (await kube.list('Secret', KEYS_NAMESPACE)).filter((one) => JSON.stringify(valuesOf(one)).includes(team.name));

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['the oldest MinIO', startOldestMinio],
  ['Garage', startGarage],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
])
  describe(title, { skip }, () => {
    const isGarage = title === 'Garage';
    let server;
    before(async () => (server = await start()));
    // Garage hashes its token anew for every call, so the resyncs of earlier tests' stores would use it up.
    afterEach(async () => {
      for (const store of stores.splice(0))
        await kube.patch(store, { metadata: { annotations: { 'tenantry.dev/paused': 'true' } } });
    });

    test('a pod gets a key with the grants and no more, and its namespace holds none', async () => {
      const team = await teamOn(server);
      const values = await team.values();
      assert.deepEqual(
        Object.keys(values).filter((name) => /KEY|ROLE|TOKEN|STS/.test(name)),
        ['AWS_ENDPOINT_URL_STS', 'AWS_ROLE_ARN', 'AWS_SECRET_KEY', 'AWS_WEB_IDENTITY_TOKEN_FILE'],
      );
      const other = (await kube.get(team.item('Bucket', 'other'))).status.bucketName;
      const Policy = JSON.stringify({
        ...allow(['s3:*']),
        Statement: [...allow(['s3:*']).Statement, { Effect: 'Allow', Action: ['admin:*'] }],
      });
      for (const session of [
        await team.session({ DurationSeconds: '43200' }),
        ...(isGarage ? [] : [await team.session({ Policy })]),
      ]) {
        assert.deepEqual([await team.writes(session), await team.writes(session, other)], [true, false]);
        assert.ok(session.expiresAt <= Date.now() + 3_600_000 && session.expiresAt > Date.now() + 1_700_000);
        if (isGarage) continue;
        const [accessKey, ...rest] = Object.values(session.keys);
        const env = {
          MC_HOST_s: server.endpoint.replace('//', `//${[accessKey, ...rest].join(':')}@`),
          MC_UPDATE: 'off',
        };
        const mc = (...args) => mustRun(tool('mc'), ['--config-dir', tempDir(), ...args], { env });
        assert.match(await mc('ls', `s/${team.bucket}`), /object/);
        const [parent] = (await kube.get(team.key)).status.keys;
        for (const user of [accessKey, parent.accessKeyId])
          await assert.rejects(
            mc('admin', 'user', 'svcacct', 'add', 's', user),
            /denied|not allowed|not exist|can't|invalid/i,
          );
        await assert.rejects(
          mc('admin', 'user', 'add', 's', parent.accessKeyId, 'a-secret-of-its-own'),
          /denied|not allowed|forbidden|cannot change/i,
        );
      }
      if (isGarage) assert.equal((await askFor(values, await team.pod.token(), { Policy })).code, 'ValidationError');
      else
        assert.equal(await team.writes(await team.session({ Policy: JSON.stringify(allow(['s3:GetObject'])) })), false);
      assert.match(world.sts.output, new RegExp(`"pod":"${team.pod.name}".*gave a short-lived key`));

      const env = { ...values, AWS_WEB_IDENTITY_TOKEN_FILE: tempFile('token', await team.pod.token()) };
      await workplace(CLIENTS.boto3, env).shell(
        `python -c "import boto3; boto3.client('s3').upload_file('in/large', '$BUCKET_NAME', 'large')"`,
      );
    });

    test('restic, which is built on minio-go, gets a key as container credentials', async () => {
      const team = await teamOn(server, { serviceAccounts: ['app'], tokenExchange: 'ContainerCredentials' });
      const [outside, token] = [await startDeadEnd(), await team.pod.token()];
      given.push(token);
      const env = {
        ...(await team.values()),
        ...outside.env,
        AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: tempFile('token', token),
      };
      const { shell, assertRestored } = workplace(CLIENTS.restic, env);
      await shell(`${RESTIC}; restic init; (cd in; restic backup .); restic restore latest --target out`);
      assertRestored('out');
      assert.deepEqual(outside.hosts, []);
    });

    test('narrowing, disabling and deleting reach the keys that were given out', async () => {
      const team = await teamOn(server);
      const [first, values] = [await team.session(), await team.values()];
      assert.ok(await team.writes(first));
      await team.edit({ serviceAccounts: ['app'] }, 'Read');
      assert.deepEqual([await team.reads(first), await team.writes(first)], [true, false]);
      await team.edit({ serviceAccounts: ['app'], disabled: true });
      assert.deepEqual(
        [await team.reads(first), (await askFor(values, await team.pod.token())).code],
        [false, 'AccessDenied'],
      );
      await team.edit({ serviceAccounts: ['app'] });
      const second = await team.session();
      assert.ok(await team.writes(second));

      await kube.delete(team.key);
      await kube.gone(team.key);
      assert.deepEqual([await team.reads(second), await backingsOf(team)], [false, []]);
      await team.edit({ serviceAccounts: ['app'] });
      assert.deepEqual([await team.reads(second), await team.reads(await team.session())], [false, true]);
    });

    test('an app moves from a stored key and back, with an overlap and no gap', async () => {
      const rotation = { overlap: '8s' };
      const team = await teamOn(server, { rotation });
      const stored = { client: clientFrom(await team.values()) };
      assert.ok(await team.writes(stored));
      let stop = keepReading([() => stored.client.read(`/${team.bucket}/object`)]);
      await team.edit({ rotation, serviceAccounts: ['app'] });
      const [keyless, session] = [await team.values(), await team.session()];
      assert.deepEqual(
        [keyless.AWS_SECRET_ACCESS_KEY, await team.writes(session), await stop()],
        [undefined, true, []],
      );
      await eventually(async () => !(await team.reads(stored)));

      stop = keepReading([() => session.client.read(`/${team.bucket}/object`)]);
      await team.edit({ rotation });
      const again = { client: clientFrom(await team.values()) };
      assert.deepEqual(
        [await team.writes(again), await team.writes(await team.session({}, keyless)), await stop()],
        [true, true, []],
      );
      await eventually(async () => !(await team.reads(session)) && (await backingsOf(team)).length === 0);
      assert.equal((await askFor(keyless, await team.pod.token())).code, 'AccessDenied');
      assert.ok(await team.writes(again));
    });

    test('a restore keeps keys working, a rotation ends them after its overlap, and a lost backing Secret at once', async () => {
      const team = await teamOn(server, { serviceAccounts: ['app'], rotation: { overlap: '4s' } });
      const [first, saved] = [
        await team.session(),
        [await kube.get(ref('Secret', team.name, 'key')), await kube.get(team.key)],
      ];
      await world.worker.stop();
      await kube.patch(team.key, { metadata: { finalizers: null } });
      for (const object of saved) await kube.delete(object);
      await kube.apply(...saved.map(asRestored));
      assert.ok(await team.writes(await team.session()));
      await world.useWorker(world.settings);
      await kube.ready(team.key);
      assert.ok(await team.writes(first));

      await kube.patch(team.key, { metadata: { annotations: { [ROTATE_ANNOTATION]: 'now' } } });
      await eventually(async () => (await kube.get(team.key)).status.rotatedFor === 'now');
      assert.ok(await team.writes(first));
      await eventually(async () => !(await team.writes(first)));
      const second = await team.session();
      assert.ok(await team.writes(second));
      await kube.delete(ref('Secret', KEYS_NAMESPACE, (await backingsOf(team))[0].metadata.name));
      await eventually(async () => !(await team.writes(second)) && (await team.writes(await team.session())));
    });

    test('a crash within a rotation keeps the overlap, and rotates once', async () => {
      const team = await teamOn(server);
      const [first, { status: before }] = [await team.session(), await kube.get(team.key)];
      await kube.patch(team.key, { metadata: { annotations: { [ROTATE_ANNOTATION]: 'now' } } });
      await eventually(async () => (await kube.get(team.key)).status.rotatedFor === 'now');
      await kube.ready(team.key);
      const idsOf = async () => (await kube.get(team.key)).status.keys.map(({ accessKeyId }) => accessKeyId).sort();
      const after = await idsOf();
      await world.worker.stop();
      const status = { keys: before.keys, rotatedFor: null, issuing: { request: 'now' } };
      const path = `/apis/tenantry.dev/v1alpha1/namespaces/${team.name}/accesskeys/key/status`;
      await kube.request('PATCH', path, { status }, 'application/merge-patch+json');
      await world.useWorker(world.settings);
      await eventually(async () => (await kube.get(team.key)).status.rotatedFor === 'now');
      assert.deepEqual([await team.writes(first), await idsOf()], [true, after]);
    });
  });

describe('with one team on MinIO', () => {
  let minio, team, values;
  before(async () => {
    team = await teamOn((minio = await startMinio()), { serviceAccounts: ['app', 'former'] });
    values = await team.values();
  });
  const resigned = (token, key, change) =>
    new SignJWT({ ...decodeJwt(token), ...change }).setProtectedHeader(decodeProtectedHeader(token)).sign(key);
  const strangersKey = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey;

  test('any other token is refused, and no refusal tells what exists', async () => {
    const elsewhere = unique('elsewhere');
    await kube.apply(namespace(elsewhere));
    const [token, gone] = [await team.pod.token(), await podOf(kube, team.name, 'app')];
    const ofDeleted = await gone.token();
    await kube.delete(gone);
    const clusterKey = createPrivateKey(readFileSync(world.cluster.signingKey));
    for (const [bad, code] of [
      [await team.pod.token('another'), 'InvalidIdentityToken'],
      [await resigned(token, clusterKey, { exp: Math.floor(Date.now() / 1000) - 5 }), 'ExpiredTokenException'],
      [await resigned(token, strangersKey), 'InvalidIdentityToken'],
      [ofDeleted, 'InvalidIdentityToken'],
      ['no token', 'InvalidIdentityToken'],
    ])
      assert.equal((await askFor(values, bad)).code, code);

    const refusals = [
      await askFor(values, await (await podOf(kube, elsewhere, 'app')).token()),
      await askFor(values, await (await podOf(kube, team.name, 'unlisted')).token()),
      await askFor(values, token, { RoleArn: values.AWS_ROLE_ARN.replace(/.$/, 'x') }),
      await askFor(values, await (await podOf(kube, elsewhere, 'app')).token(), {
        RoleArn: values.AWS_ROLE_ARN.replace(team.name, elsewhere),
      }),
    ];
    for (const refusal of refusals) assert.deepEqual(refusal, { ...refusals[0], code: 'AccessDenied' });
  });

  test('a malformed or oversized request gets a short error of STS', async () => {
    const post = (body, path = '/') => fetch(values.AWS_ENDPOINT_URL_STS + path, { method: 'POST', body });
    for (const [reply, code] of [
      [await post('x'.repeat(50_000)), 'ValidationError'],
      [await post('{"Action": 1}'), 'InvalidAction'],
      [await post(Buffer.from([0xff, 0x25, 0])), 'InvalidAction'],
      [await post('Action=AssumeRoleWithWebIdentity'), 'ValidationError'],
      [await post('', '/other?WebIdentityToken=hush0hush'), 'InvalidAction'],
      [await post('', '/%zz&WebIdentityToken=hush0hush'), 'ValidationError'],
      [await fetch(`${values.AWS_ENDPOINT_URL_STS}/credentials/1/a/${'hush0hush'.repeat(20)}`), 'ValidationError'],
    ]) {
      const text = await reply.text();
      assert.match(`${reply.status} ${text}`, new RegExp(`^400 <ErrorResponse xmlns.*<Code>${code}</Code>`));
      assert.ok(text.length < 400 && !text.includes('hush0hush'), text);
    }
    const token = await team.pod.token();
    for (const more of [
      { RoleArn: '<b>' },
      { RoleSessionName: '<b>' },
      { DurationSeconds: '1e9' },
      { 'PolicyArns.member.1.arn': 'a' },
    ])
      assert.equal((await askFor(values, token, more)).code, 'ValidationError');
    for (const Policy of ['{', '{"Statement":[{"Effect":"Maybe"}]}'])
      assert.equal((await askFor(values, token, { Policy })).code, 'MalformedPolicyDocument');
  });

  test('with the variables of a web identity, restic sends the token nowhere, and rclone works', async () => {
    const outside = await startDeadEnd();
    const env = { ...values, ...outside.env, AWS_WEB_IDENTITY_TOKEN_FILE: tempFile('token', await team.pod.token()) };
    const { shell } = workplace(CLIENTS.restic, env);
    await assert.rejects(shell(`${RESTIC}; restic init`), /no credentials found/);
    await shell(`echo text | rclone rcat ${RCLONE_REMOTE}/text`);
    assert.deepEqual(outside.hosts, []);
  });

  test('container credentials are for the same pods, and a Secret follows a change of tokenExchange', async () => {
    const own = await teamOn(minio);
    await own.edit({ serviceAccounts: ['app'], tokenExchange: 'ContainerCredentials' });
    const { AWS_CONTAINER_CREDENTIALS_FULL_URI: url, AWS_WEB_IDENTITY_TOKEN_FILE, AWS_SECRET_KEY } = await own.values();
    assert.deepEqual([AWS_WEB_IDENTITY_TOKEN_FILE, AWS_SECRET_KEY], [undefined, undefined]);
    const ask = async (token) => {
      const reply = await fetch(url, { headers: token ? { authorization: token } : {} });
      return `${reply.status} ${(await reply.json()).Code ?? 'ok'}`;
    };
    await eventually(async () => assert.equal(await ask(await own.pod.token()), '200 ok'));
    assert.equal(await ask(), '400 ValidationError');
    assert.equal(await ask(await own.pod.token('another')), '400 InvalidIdentityToken');
    assert.equal(await ask(await team.pod.token()), '403 AccessDenied');
    assert.equal(await ask(await (await podOf(kube, own.name, 'unlisted')).token()), '403 AccessDenied');
  });

  test("a store that hangs holds up none of the namespace's other stores", async () => {
    const proxy = await behindProxy(minio);
    const space = await world.space(proxy);
    const storeRef = { name: 'prod', namespace: space.name };
    const key = resource('AccessKey', team.name, 'hung', { storeRef, grants: [], serviceAccounts: ['app'] });
    await kube.ready(await kube.apply(space.store({ sharing: { namespaces: [team.name] } }), key));
    const [hung, token] = [valuesOf(await kube.get(ref('Secret', team.name, 'hung'))), await team.pod.token()];
    await eventually(() => mustGet(hung, token));

    let [held, ended, release] = [0, 0];
    const released = new Promise((resolve) => (release = resolve));
    proxy.intercept = ({ line }) => (line === 'POST /' && ++held ? released : undefined);
    const asking = Array.from({ length: 20 }, (_, index) =>
      askFor(hung, token, { DurationSeconds: `${1000 + index}` }).finally(() => ended++),
    );
    await eventually(() => held >= 16);
    await mustGet(values, token, { DurationSeconds: '999' });
    assert.equal(ended, 0);
    release();
    await Promise.all(asking);
    await kube.delete(key);
  });

  test('a key expires when the server says, if that is sooner than was asked', async () => {
    const proxy = await behindProxy(minio);
    const own = await teamOn(proxy);
    const Expiration = new Date(Date.now() + 600_000).toISOString().replace(/\.\d+/, '');
    proxy.intercept = ({ line }) =>
      line === 'POST /' &&
      (async (response, forward) =>
        response.end(String(Buffer.concat(await forward())).replace(/(?<=<Expiration>)[^<]+/, Expiration)));
    assert.equal((await own.session()).expiresAt, Date.parse(Expiration));
  });

  test("a flood is limited, costs few reviews, and takes nothing of another namespace's share", async () => {
    const noisy = await teamOn(minio);
    const [theirs, token, ours] = [await noisy.values(), await noisy.pod.token(), await team.pod.token()];
    const forged = await Promise.all(
      Array.from({ length: 600 }, (_, jti) => resigned(ours, strangersKey, { jti: `${jti}` })),
    );
    const [mark, startedAt] = [world.cluster.auditMark(), Date.now()];
    const codes = await pLimit(32).map(
      [...forged, ...Array(1000).fill(token)],
      async (one) => (await askFor(theirs, one)).code,
    );
    assert.equal((await askFor(values, ours)).code, 'ok');
    assert.ok(codes.slice(600).includes('ok') && codes.slice(600).includes('Throttling'));
    const reviews = world.cluster.writes(undefined, mark).filter((line) => line.includes('tokenreviews')).length;
    assert.ok(reviews > 0 && reviews < 30 + (6 * (Date.now() - startedAt)) / 1000, `${reviews} reviews`);
    assert.ok(
      (await world.counter(
        new RegExp(`^tenantry_sts_requests_total.*"${noisy.name}",result="Throttling"`),
        world.sts,
      )) > 0,
    );
  });

  test('status, plan and audit know of it, and apply refuses it', async () => {
    assert.match((await command('status', '-A')).stdout, /short-lived keys for: app, former/);
    assert.match(
      (await command('audit', '--cluster', '--store', `${team.space.name}/prod`, '--bucket', team.bucket)).stdout,
      new RegExp(`for the pods of ${team.name}/app`),
    );
    const fileOf = (...objects) => tempFile('key.yaml', toYaml(...objects));
    assert.match((await command('plan', '--cluster', fileOf(team.key))).stdout, /^No changes/);
    const wider = team.keyWith({ serviceAccounts: ['app', 'more'] });
    assert.match(
      (await command('plan', '--cluster', fileOf(wider))).stdout,
      /serviceAccounts: \["app","former"\] -> \["app","more"\]\n.*RISK: pods of more/,
    );
    const tenantWith = (serviceAccounts) =>
      fileOf(
        secret('default', 'root', minio.keys),
        resource('Tenant', 'default', 'new', {
          ...{ external: minio.external, credsSecret: { name: 'root' }, buckets: [{ name: 'new' }] },
          accessKeys: [{ name: 'key', grants: [{ bucket: 'new', access: 'Read' }], serviceAccounts }],
        }),
      );
    const planned = await command('plan', tenantWith(['app']), '--from', tenantWith(undefined));
    assert.match(planned.stdout, /\+ key behind short-lived ones.*for the pods of app/, planned.stderr);
    assert.equal((await command('validate', tenantWith(['app']))).code, 0);
    assert.match(
      (await command('apply', tenantWith(['app']))).stderr,
      /serviceAccounts: short-lived keys need a worker/,
    );
  });

  test('while the worker is down it goes on, and follows the list', async () => {
    const former = await (await podOf(kube, team.name, 'former')).token();
    await world.worker.stop();
    assert.ok(await team.writes(await mustGet(values, former)));
    await kube.apply(team.keyWith({ serviceAccounts: ['app'] }));
    await eventually(async () => (await askFor(values, former)).code === 'AccessDenied');
    assert.ok(await team.writes(await team.session()));
    await world.useWorker(world.settings);
  });

  test('while sts is down nothing is Ready, and a stored key stays in its Secret', async () => {
    const rotation = { overlap: '1s' };
    const moving = await teamOn(minio, { rotation });
    const before = await moving.values();
    const next = tempFile('key.yaml', toYaml(moving.keyWith({ rotation, serviceAccounts: ['app'] })));
    assert.match(
      (await command('plan', '--cluster', next)).stdout,
      new RegExp(`RISK: key ${before.AWS_ACCESS_KEY_ID} is revoked when`),
    );
    await world.sts.stop();
    await kube.reaches(team.key, 'Pending', 'WaitingForSts');
    await kube.reaches(
      await kube.apply(moving.keyWith({ rotation, serviceAccounts: ['app'] })),
      'Pending',
      'WaitingForSts',
    );
    await sleep(3000);
    assert.deepEqual([await moving.values(), await moving.writes({ client: clientFrom(before) })], [before, true]);
    await kube.patch(moving.key, { metadata: { annotations: { [ROTATE_ANNOTATION]: 'leaked' } } });
    await eventually(async () => !(await moving.writes({ client: clientFrom(before) })));
    assert.ok(await moving.writes({ client: clientFrom(await moving.values()) }));
    await world.sts.start();
    await kube.ready(moving.key);
    assert.ok(await moving.writes(await moving.session()));
  });

  test("a renamed Tenant's pods keep their role", async () => {
    const space = await world.space(minio);
    const spec = {
      buckets: [{ name: 'renamed' }],
      accessKeys: [{ name: 'key', grants: [{ bucket: 'renamed', access: 'ReadWrite' }], serviceAccounts: ['app'] }],
    };
    const [old, next] = [
      space.tenant(spec),
      { ...space.tenant(spec), metadata: { namespace: space.name, name: 'main' } },
    ];
    await kube.ready(await kube.apply(old));
    const [before, pod] = [
      valuesOf(await kube.get(ref('Secret', space.name, 'key'))),
      await podOf(kube, space.name, 'app'),
    ];
    const first = await mustGet(before, await pod.token());
    await kube.reaches(await kube.apply(next), 'Failed');
    const { code, stdout, stderr } = await command('handover', 'tenant', 'prod', 'main', '-n', space.name, '--yes');
    assert.equal(code, 0, stdout + stderr);
    await kube.delete(old);
    await kube.gone(old);
    await kube.ready(next);
    for (const { client } of [first, await mustGet(before, await pod.token())])
      await client.write('/renamed/object', 'x');
  });

  test('after a move to another server, pods with the old Secret go on with the old one', async () => {
    const [moving, garage] = [await teamOn(minio), await startGarage()];
    const before = await moving.values();
    await kube.apply(secret(moving.space.name, 'token', garage.keys));
    const { metadata, spec } = moving.store;
    const annotations = { 'tenantry.dev/start-empty': 'true' };
    await kube.apply({
      ...moving.store,
      metadata: { ...metadata, annotations },
      spec: { ...spec, ...garage.external, credsSecret: { name: 'token' } },
    });
    await eventually(async () => (await moving.values()).AWS_ENDPOINT_URL === garage.endpoint);
    await kube.ready(moving.key);
    for (const from of [before, await moving.values()])
      assert.ok(await moving.writes(await moving.session({}, from), from.BUCKET_NAME));

    await moving.edit({ serviceAccounts: ['app', 'later'] });
    const later = await (await podOf(kube, moving.name, 'later')).token();
    await eventually(async () => mustGet(await moving.values(), later));
    assert.equal((await askFor(before, later)).code, 'AccessDenied');
    await moving.edit({ serviceAccounts: ['app'] }, 'Read');
    await eventually(async () => !(await moving.writes(await moving.session({}, before))));
  });

  test('a Bucket that moves to another store before its AccessKey takes nothing from the old key', async () => {
    const [moving, garage] = [await teamOn(minio, {}), await startGarage()];
    const before = await moving.values();
    const next = await world.space(garage);
    const store = next.store({ sharing: { namespaces: [moving.name] } });
    store.metadata.annotations = { 'tenantry.dev/start-empty': 'true' };
    const storeRef = { name: 'prod', namespace: next.name };
    await kube.ready(await kube.apply(store, moving.item('Bucket', 'data', { storeRef })));
    await kube.reaches(moving.key, 'Pending', 'WaitingForBucket');
    assert.deepEqual([await moving.values(), await moving.writes({ client: clientFrom(before) })], [before, true]);
    await moving.edit({ storeRef });
    for (const from of [before, await moving.values()])
      assert.ok(await moving.writes({ client: clientFrom(from) }, from.BUCKET_NAME));
  });

  test('a scheduled rotation shortens only the sessions that would outlast its overlap', async () => {
    const secondsWith = async (every) => {
      const rotating = await teamOn(minio, { serviceAccounts: ['app'], rotation: { every, overlap: '0s' } });
      return Math.round(((await rotating.session()).expiresAt - Date.now()) / 600_000) * 600;
    };
    assert.deepEqual([await secondsWith('720h'), await secondsWith('20m')], [3600, 1200]);
  });
});

test('on Garage, keys are renewed without growing in number, and a reserve serves while the worker is down', async () => {
  await world.useWorker({ ...world.settings, STS_SESSION: '4s' });
  const garage = await startGarage();
  const team = await teamOn(garage);
  const [seen, mark] = [new Set(), (await kube.list('Event', team.name)).length];
  const first = await team.session();
  while (seen.size < 4) {
    const session = await team.session();
    seen.add(session.keys.AWS_ACCESS_KEY_ID);
    assert.ok(await team.writes(session));
    assert.ok((await keysOn(garage)).length <= 5);
    const { phase, message } = (await kube.get(team.key)).status;
    assert.equal(phase, 'Ready', message);
    await sleep(500);
  }
  await eventually(async () => !(await team.writes(first)), 20_000);
  assert.equal((await kube.list('Event', team.name)).length, mark);
  await world.worker.stop();
  await sleep(9000);
  assert.ok(await team.writes(await team.session()));
});

test('on Garage, a backing Secret that cannot be written piles up no keys', async () => {
  await world.useWorker({ ...world.settings, STS_SESSION: '2s' });
  const garage = await startGarage();
  const [{ metadata }] = await backingsOf(await teamOn(garage));
  await kube.patch(ref('Secret', KEYS_NAMESPACE, metadata.name), { immutable: true });
  await sleep(8000);
  assert.ok((await keysOn(garage)).length <= 4);
});
