// The commands on the backend s3: real SeaweedFS, and a fake for what only hosted services do.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { load } from 'js-yaml';
import { httpTransport } from '../../backends/http/transport.ts';
import { IamClient } from '../../backends/plain-s3/iam/client.ts';
import { iamUsers } from '../../backends/plain-s3/iam/iam.ts';
import { signingClient } from '../../backends/s3/client.ts';
import { deleteIfEmpty } from '../../engine/kinds/bucket/removal.ts';
import { hasAdminRights } from '../../access/sweeping-rights.ts';
import { matches, statementsOf } from '../../access/evaluate.ts';
import { provisioned } from '../support/applied.ts';
import { CLIENTS, workplace } from '../support/programs/clients.ts';
import { LEAST_POLICY, startFakeHosted } from '../support/fakes/hosted.ts';
import { allow, asStream, newKeys, resource, secret, unique } from '../support/manifests.ts';
import { asPlainS3, startPlainGarage, startSeaweedfs } from '../support/programs/plain-servers.ts';
import { freePort } from '../support/ports.ts';
import { eventually, stopAll, tempDir, tenantry } from '../support/processes.ts';
import { abilitiesOf, clientFrom, s3Client } from '../support/s3.ts';
import { backendFor, startMinio } from '../support/programs/servers.ts';
import { ROOT } from '../support/tools.ts';
import { htmlPage, s3Error, startProxy } from '../support/programs/proxy.ts';

after(stopAll);

const withKey = (name, more) => ({ name, connectionSecret: { name }, ...more });
const filesOf = ({ external, keys }, spec) =>
  asStream([
    secret(undefined, 'root', keys),
    resource('Tenant', undefined, 'prod', { external, credsSecret: { name: 'root' }, ...spec }),
  ]);

async function refused(server, spec, pattern, timeout = '20s') {
  const input = filesOf(server, spec);
  const flags = ['--secrets-out', join(tempDir(), 'keys.yaml'), '--timeout', timeout];
  const { code, stdout, stderr } = await tenantry(['apply', '-', ...flags], { input });
  assert.match(stdout + stderr, pattern);
  assert.equal(code, 1);
}

function importing({ external: { endpoint, iamEndpoint }, keys }) {
  const env = { AWS_ACCESS_KEY_ID: keys.accesskey, AWS_SECRET_ACCESS_KEY: keys.secretkey };
  return tenantry(['import', '--backend', 's3', '--endpoint', endpoint, '--iam-endpoint', iamEndpoint], { env });
}

async function auditing(server, spec, ...flags) {
  const { stdout, stderr } = await tenantry(['audit', '-', '-o', 'json', ...flags], { input: filesOf(server, spec) });
  return JSON.parse(stdout || assert.fail(stderr));
}

describe('SeaweedFS', () => {
  let server, minio;
  before(async () => ([server, minio] = await Promise.all([startSeaweedfs(), startMinio()])));

  test('another address for IAM leaves no key behind', async () => {
    const name = `tnt.a.${'1'.repeat(32)}`;
    const { accessKey } = await backendFor(server).keyring({ name }).issue([], true);
    const { url: iamEndpoint } = await startProxy(server.endpoint);
    const ring = backendFor({ ...server, external: { ...server.external, iamEndpoint } }).keyring({ name });
    assert.deepEqual(await ring.list(true), [accessKey]);
    await ring.sharedPolicy.remove();
  });

  test('apply sets up buckets and keys, says how keys get past their policy, and import and audit agree', async () => {
    const [files, site, data] = [provisioned(server, 'prod'), unique('site'), unique('data')];
    const lifecycle = { rules: [{ id: 'old', prefix: 'tmp/', expiration: { days: 7 } }] };
    const cors = [{ allowedOrigins: ['*'], allowedMethods: ['GET'] }];
    const spec = {
      buckets: [
        { name: site, anonymous: 'Download', cors, tags: { team: 'web' } },
        withKey(data, { versioning: true, lifecycle }),
      ],
      accessKeys: [{ name: 'reader', grants: [{ bucket: data, access: 'Read' }] }],
    };
    assert.match(await files.apply(spec), /Warning: .*a key can copy an object out of another bucket/);
    const [app, reader] = [data, 'reader'].map((name) => files.valuesIn(name));
    assert.equal(await abilitiesOf(clientFrom(app), server.s3, data), 'get list put delete');
    assert.equal(await abilitiesOf(clientFrom(reader), server.s3, data), 'get list');
    assert.equal(await abilitiesOf(s3Client(server.endpoint), server.s3, site), 'get list');
    assert.deepEqual(
      (await backendFor(server).buckets.list()).filter((name) => /^tnt(?!--records)/.test(name)),
      [],
    );

    const { stdout } = await importing(server);
    const input = `${stdout}\n---\n${asStream([secret(undefined, 'imported-root', server.keys)])}`;
    assert.match(stdout, /anonymous: Download/);
    assert.match((await tenantry(['plan', '-'], { input })).stdout, /^No changes/m);

    const stray = await backendFor(server).createKey('by-hand');
    const { findings } = await auditing(server, spec);
    assert.deepEqual(
      findings.map(({ check, name }) => `${check} ${name}`),
      [`public-read ${site}`, `undeclared ${stray.accessKey}`],
    );
    const { access } = await auditing(server, spec, '--bucket', data);
    const rights = Object.fromEntries(access.map(({ name, read, write }) => [name, `${read} ${write}`]));
    assert.deepEqual(rights, {
      root: 'yes yes',
      [app.AWS_ACCESS_KEY_ID]: 'yes yes',
      [reader.AWS_ACCESS_KEY_ID]: 'yes no',
    });
  });

  for (const name of ['rclone', 'boto3', 'restic'])
    test(`${name} does its whole job with nothing but the Secret`, async () => {
      const [files, bucket] = [provisioned(server), unique('app')];
      await files.run('apply', { buckets: [withKey(bucket)] });
      const { shell, assertRestored } = workplace(CLIENTS[name], files.valuesIn(bucket));
      await shell(CLIENTS[name].script);
      assertRestored('out');
    });

  test('what it lacks, and what its keys cannot promise, is refused by name', async () => {
    const name = unique('bucket');
    await refused(server, { buckets: [{ name, website: {} }] }, /Unsupported: the server does not implement websites/);
    await refused(server, { buckets: [{ name, quota: { size: '1Gi' } }] }, /quota.*plain S3 does not support quotas/);
    await refused(
      server,
      { buckets: [{ name, versioning: true, connectionSecret: { name, keepVersions: true } }] },
      /cannot promise keepVersions/,
    );
    await refused(server, { users: [{ name: 'ana', accessKey: 'ana' }] }, /plain S3 does not support users/);
    await refused(
      server,
      { sharing: { limits: { totalQuota: '1Ti' } } },
      /sharing\.limits\.totalQuota: backend s3 has no quotas/,
    );
    await refused(asPlainS3(server), { buckets: [withKey(name)] }, /connectionSecret: the store has no iamEndpoint/);
    await refused(
      asPlainS3(server),
      { accessKeys: [{ name, grants: [{ bucket: name, access: 'Read' }] }] },
      /has no iamEndpoint/,
    );
  });

  test('a bucket that the user anonymous opens is found by audit, and is not private to import or apply', async () => {
    const identities = [{ name: 'anonymous', actions: ['Read:by-file'] }];
    const [inIam, inFile] = await Promise.all([startSeaweedfs(), startSeaweedfs({ identities })]);
    const root = { accessKey: inIam.keys.accesskey, secretKey: inIam.keys.secretkey };
    const connection = { transport: httpTransport(60_000), rootKeys: async () => root };
    const iam = new IamClient(signingClient(inIam.endpoint, 'us-east-1', connection, []));
    const PolicyDocument = JSON.stringify(allow(['s3:PutObject'], 'by-iam/*'));
    await iam.call('CreateUser', { UserName: 'anonymous' });
    await iam.call('PutUserPolicy', { UserName: 'anonymous', PolicyName: 'open', PolicyDocument });
    for (const [open, name, check] of [
      [inIam, 'by-iam', 'public-write'],
      [inFile, 'by-file', 'public-read'],
    ]) {
      for (const bucket of [name, 'closed']) await open.s3.write(`/${bucket}`);
      assert.notEqual(await abilitiesOf(s3Client(open.endpoint), open.s3, name), '');
      const { findings } = await auditing(open, {});
      const ofPublic = findings.filter((finding) => finding.check.startsWith('public'));
      assert.deepEqual([ofPublic[0].check, [...new Set(ofPublic.map((finding) => finding.name))]], [check, [name]]);
      const { stdout } = await importing(open);
      assert.match(stdout, new RegExp(`bucket ${name}: the rights of the server's user anonymous`));
      assert.deepEqual(
        load(stdout).spec.buckets.map(({ anonymous }) => anonymous),
        [undefined, 'Private'],
      );
      await refused(open, { buckets: [{ name, anonymous: 'Private' }] }, /PublicOtherwise: .*anyone can .*anonymous/);
      for (const anonymous of ['Download', 'Private'])
        await provisioned(open).apply({ buckets: [{ name: 'closed', anonymous }] });
      await open.stop();
    }
  });

  test("a gateway's empty 404, or its 501, does not make a public bucket private", async () => {
    const [name, gateway] = [unique('public'), await startProxy(server.endpoint)];
    await provisioned(server).apply({ buckets: [{ name, anonymous: 'Download' }] });
    const { settings } = backendFor({ ...server, external: { backend: 's3', endpoint: gateway.url } });
    for (const answer of [(response) => response.writeHead(404).end(), htmlPage(501)]) {
      gateway.fail(/\?policy/, answer);
      await assert.rejects(settings.policy.read(name), /not from the storage server itself/);
    }
  });

  test('default encryption that the server cannot do is refused, and uploads go on', async () => {
    const name = unique('sealed');
    await refused(
      server,
      { buckets: [{ name, encryption: { type: 'SSE-KMS', kmsKeyId: 'none' } }] },
      /NoKms: in a trial/,
    );
    await server.s3.write(`/${name}/object`, 'text');
  });

  test('a CORS rule that the server keeps and does not follow is refused', async () => {
    const cors = [{ allowedOrigins: ['http://localhost:*'], allowedMethods: ['PUT'] }];
    await refused(server, { buckets: [{ name: unique('web'), cors }] }, /Unsupported: .*list each origin in full/);
  });

  test('a bucket is deleted only where the server itself would spare an object that arrives, or with that risk accepted', async () => {
    const careful = await startSeaweedfs({ deletesFullBuckets: false });
    const deleting = async (on, { isVersioned = false, isAccepted = false } = {}) => {
      const [backend, name] = [backendFor(on), unique('going')];
      await backend.buckets.create({ name });
      if (isVersioned) await backend.settings.versioning.write(name, {});
      const context = { backend, store: { spec: { acceptRisks: isAccepted ? ['DeleteTakesObjects'] : [] } } };
      const refusal = await deleteIfEmpty(await backend.buckets.findByName(name), context).catch((error) => error);
      assert.equal((await backend.buckets.list()).includes(name), refusal !== undefined);
      return refusal?.reason;
    };
    assert.equal(await deleting(server), 'RiskNotAccepted');
    assert.equal(await deleting(server, { isAccepted: true }), undefined);
    assert.equal(await deleting(careful), undefined);
    assert.equal(await deleting(careful, { isVersioned: true }), 'RiskNotAccepted');
    await backendFor(careful).keyTrial.run();
    assert.doesNotMatch(await careful.s3.read('/'), /tnt--trial/);
    await careful.stop();
  });

  test('a server whose IAM takes no writes gets no keys, and says so', async () => {
    const readOnly = await startSeaweedfs({ writesIam: false });
    const spec = { buckets: [withKey('data')] };
    await refused(readOnly, spec, /the server takes no IAM writes.*IAM write operations are disabled/);
    assert.match((await backendFor(readOnly).buckets.list()).join(), /^data,tnt--records-\w+$/);
    await readOnly.stop();
  });

  test('with hostStyle, the name of each bucket goes into the host', async () => {
    const [endpoint, hosts, direct] = [
      server.endpoint.replace('127.0.0.1', 's3.test'),
      new Set(),
      httpTransport(60_000),
    ];
    const transport = (request) =>
      hosts.add(new URL(request.origin).hostname) && direct({ ...request, origin: server.endpoint });
    const backend = backendFor({
      external: { backend: 's3', endpoint, hostStyle: true },
      keys: server.keys,
      transport,
    });
    const name = unique('hosted');
    await backend.buckets.create({ name });
    await backend.settings.tags.write(name, { a: '1' });
    await (await backend.objectsOf(name)).write('a b/c', Buffer.from('text'), {});
    await backend.buckets.create({ name: 'with.dot' });
    assert.deepEqual([await server.s3.read(`/${name}/a%20b/c`), [...hosts]], ['text', [`${name}.s3.test`, 's3.test']]);
  });

  test("one Tenant's bucket and key are another's tier, in one plan and one apply", async () => {
    const example = (file) => readFileSync(join(ROOT, 'examples/tiering', file), 'utf8');
    const input = [
      example('tenant.yaml'),
      example('remote.yaml'),
      asStream([secret('storage', 'root', minio.keys), secret('storage', 'remote-root', server.keys)]),
    ]
      .join('\n---\n')
      .replace('https://s3.example.com', minio.endpoint)
      .replaceAll(/https:\/\/(gateway|iam)\.example\.com/g, server.endpoint);
    const out = join(tempDir(), 'keys.yaml');
    for (const [verb, expected] of [
      ['plan', 2],
      ['apply', 0],
      ['plan', 0],
    ]) {
      const { code, stdout, stderr } = await tenantry([verb, '-', '--secrets-out', out], { input });
      assert.equal(code, expected, stdout + stderr);
    }
    await minio.s3.write('/logs/object', 'the only copy');
    await eventually(async () => (await minio.s3.storageClass('/logs/object')) === 'COLD');
    assert.equal(await minio.s3.read('/logs/object'), 'the only copy');
  });

  test('a wrong endpoint, IAM endpoint, region or key names its cause', async () => {
    const port = await freePort();
    const web = createServer((_request, response) =>
      response.writeHead(200, { 'content-type': 'text/html' }).end('<html>'),
    )
      .listen(port, '127.0.0.1')
      .unref();
    const [page, garage, spec] = [`http://127.0.0.1:${port}`, await startPlainGarage(), { buckets: [withKey('data')] }];
    const at = (base, change) => ({ ...base, external: { ...base.external, ...change } });
    await refused(at(server, { endpoint: page }), spec, /does not answer as S3: set the endpoint/);
    await refused(
      at(asPlainS3(minio), { iamEndpoint: minio.endpoint }),
      spec,
      /iamEndpoint does not answer as an IAM API/,
    );
    await refused(at(garage, { region: 'eu-1' }), {}, /WrongRegion: the server expects another region/);
    const keys = newKeys();
    await backendFor(minio).identities.writeUser({ accessKey: keys.accesskey, secretKey: keys.secretkey });
    await refused(
      { ...asPlainS3(minio), keys },
      {},
      /AccessDenied: .*give it the policy in docs\/guides\/any-s3\.md \(list buckets/,
    );
    web.close();
  });
});

describe('a hosted service, with the least policy', () => {
  let hosted, anyone;
  before(async () => (anyone = s3Client((hosted = await startFakeHosted()).endpoint)));
  const changing = (t, target, change) => {
    const earlier = Object.fromEntries(Object.keys(change).map((name) => [name, target[name]]));
    Object.assign(target, change);
    t.after(() => Object.assign(target, earlier));
  };

  test('keys keep to prefixes and keep versions, though changes show late and calls are throttled', async (t) => {
    changing(t, hosted, { lateMs: 700 });
    changing(t, hosted.iam, { lateMs: 400, throttles: 17 });
    const [files, name] = [provisioned(hosted), unique('late')];
    const spec = (access) => ({
      buckets: [
        { name, versioning: true, tags: { a: '1' }, lifecycle: { rules: [{ id: 'old', expiration: { days: 9 } }] } },
      ],
      accessKeys: [
        {
          name: 'app',
          grants: [{ bucket: name, access, prefix: 'app/', keepVersions: access !== 'Read' || undefined }],
        },
      ],
    });
    assert.doesNotMatch(await files.apply(spec('ReadWrite')), /Warning/);
    const app = clientFrom(files.valuesIn('app'));
    assert.deepEqual(
      [await abilitiesOf(app, hosted.s3, name, 'app/'), await abilitiesOf(app, hosted.s3, name)],
      ['get list put delete', ''],
    );
    await files.apply(spec('Read'));
    assert.equal(await abilitiesOf(app, hosted.s3, name, 'app/'), 'get list');
    assert.deepEqual([hosted.iam.state.users.size, hosted.iam.state.policies.size], [1, 1]);
  });

  test('a store on which a key reaches another bucket gets no keys', async (t) => {
    const lax = { Effect: 'Allow', Action: ['s3:*'], Resource: ['*'] };
    changing(t, hosted.iam, { addsToAll: { Statement: [lax] } });
    const users = hosted.iam.state.users.size;
    await refused(hosted, { buckets: [withKey(unique('lax'))] }, /KeysNotIsolated: .*read an object in another bucket/);
    assert.equal(hosted.iam.state.users.size, users);
  });

  test("the trial of keys takes neither a version that is missing for a moment, nor a gateway's page, for an answer", async (t) => {
    const { intercept } = hosted.proxy;
    const answering = (pattern, answer) => (request) => (pattern.test(request.line) ? answer : intercept(request));
    changing(t, hosted.proxy, { intercept: answering(/^GET .*kept\?versionId/, s3Error(404, 'NoSuchKey')) });
    assert.equal(await backendFor(hosted).keyTrial.run(), undefined);
    hosted.proxy.intercept = answering(/^GET \/tnt--trial-other.*object/, htmlPage(403));
    await assert.rejects(backendFor(hosted).keyTrial.run(), { severity: 'transient', reason: 'UnexpectedReply' });
  });

  test('without managed policies a key gets an inline one, and a policy that was edited by hand is put back', async (t) => {
    const [files, name] = [provisioned(hosted), unique('edited')];
    await files.apply({ buckets: [withKey(name)] });
    const { Description } = hosted.iam.calls.findLast(({ Action }) => Action === 'CreatePolicy');
    assert.equal(Description, `Made by Tenantry for the connection Secret of bucket ${name}`);
    const versions = [...hosted.iam.state.policies.values()].find((one) => JSON.stringify([...one]).includes(name));
    versions.set('v2', { Statement: [{ Effect: 'Allow', Action: ['s3:*'], Resource: ['*'] }] });
    hosted.iam.publish();
    assert.match(await files.apply({ buckets: [withKey(name)] }), /other rights/);
    assert.ok(![...hosted.iam.state.policies.values()].includes(versions));

    changing(t, hosted.iam, { lacks: /^(CreatePolicy|DeletePolicy)$/ });
    const inline = unique('inline');
    await files.apply({ buckets: [withKey(inline)] });
    assert.equal(await abilitiesOf(clientFrom(files.valuesIn(inline)), hosted.s3, inline), 'get list put delete');
  });

  test('Block Public Access is lifted for a public bucket alone, and never where someone put it', async (t) => {
    const [files, name] = [provisioned(hosted), unique('public')];
    const spec = (anonymous) => ({ buckets: [{ name, anonymous }] });
    const blocks = () => Object.values(hosted.blocks.get(name)).join();
    await files.apply(spec('Download'));
    assert.deepEqual([await abilitiesOf(anyone, hosted.s3, name), blocks()], ['get list', 'true,true,false,false']);
    hosted.blocks.get(name).RestrictPublicBuckets = true;
    await refused(hosted, spec('Download'), /PublicAccessBlocked: someone has turned on/);
    await files.apply(spec('Private'));
    assert.equal(blocks(), 'true,true,true,true');
    changing(t, hosted, { blocksAccount: true });
    await refused(hosted, spec('Download'), /PublicAccessBlocked: .*lift it on the account/);
    assert.equal(blocks(), 'true,true,true,true');
  });

  test('a setting that is taken and does not show is not applied, and one that shows late is', async (t) => {
    changing(t, hosted, { ignores: /^PUT .*tagging/, lateMs: 0 });
    await refused(
      hosted,
      { buckets: [{ name: unique('dropped'), tags: { a: '1' } }] },
      /accepted the change to bucket tags, and does not show it/,
      '1s',
    );
    const lifecycle = { rules: [{ id: 'old', expiration: { days: 9 } }] };
    hosted.lateMs = 25_000;
    await provisioned(hosted).apply({ buckets: [{ name: unique('late'), lifecycle }] });
  });

  test('on AWS a key may use KMS through S3, which is no admin right, and a prefix may be in any script', async () => {
    const { iamEndpoint } = hosted.external;
    const root = { accessKey: hosted.keys.accesskey, secretKey: hosted.keys.secretkey };
    // Only IAM is called.
    const usersAt = (endpoint) =>
      iamUsers({ transport: httpTransport(60_000), rootKeys: async () => root }, { endpoint, iamEndpoint });
    const [elsewhere, onAws] = [hosted.endpoint, 'https://s3.eu-west-1.amazonaws.com'].map(usersAt);
    const [user, grants] = [
      `tnt.a.${'3'.repeat(32)}`,
      [{ bucket: 'data', bucketId: 'data', access: 'Read', prefix: '日本😀/' }],
    ];
    await elsewhere.issue(user, grants);
    assert.deepEqual(await onAws.policies.rightsOf(user), { grants, hasOtherRights: false, isOutdated: true });
    await onAws.grant(user, grants);
    assert.deepEqual(await onAws.policies.rightsOf(user), { grants, hasOtherRights: false });
    const policy = await onAws.policies.read((await onAws.policies.of(user))[0], user);
    assert.match(JSON.stringify(policy), /"Allow","Action":\["kms:Decrypt","kms:GenerateDataKey"\].*kms:ViaService/);
    assert.equal(hasAdminRights(statementsOf(policy)), false);
    await onAws.remove(user);
  });

  test("another account's or region's bucket is named as that, and an ACL counts as access", async () => {
    hosted.strangers.add('backups');
    hosted.elsewhere.add('far-away');
    await refused(hosted, { buckets: [{ name: 'backups' }] }, /NameConflict: .*another account has that name/);
    await refused(hosted, { buckets: [{ name: 'far-away' }] }, /WrongRegion: the bucket is in another region/);
    await hosted.s3.write('/by-acl');
    const everyone = { URI: 'http://acs.amazonaws.com/groups/global/AllUsers' };
    hosted.acls.set('by-acl', [
      { Grantee: everyone, Permission: 'READ' },
      { Grantee: { ID: 'partner' }, Permission: 'WRITE' },
    ]);
    const { access } = await auditing(hosted, {}, '--bucket', 'by-acl');
    assert.deepEqual(
      access.map(({ name, read, write }) => `${name} ${read} ${write}`).filter((row) => !row.startsWith('AKIA')),
      ['anonymous partly no', 'root yes yes', 'partner no yes'],
    );
    await refused(hosted, { buckets: [{ name: 'by-acl', anonymous: 'Private' }] }, /PublicOtherwise: .*its ACL/);
    const { stdout } = await importing(hosted);
    assert.match(stdout, /bucket by-acl: its ACL.*\n.*bucket far-away: it is in another region/);
  });

  test('two regions of one account keep their keys apart', async () => {
    const name = `tnt.a.${'0'.repeat(32)}`;
    await backendFor(hosted).keyring({ name }).issue([], true);
    for (const [host, region] of [
      ['s3.eu-west-1', 'eu-west-1'],
      ['s3-us-west-2', 'us-west-2'],
    ]) {
      // Only IAM is called.
      const there = backendFor({
        ...hosted,
        external: { ...hosted.external, endpoint: `http://${host}.invalid`, region },
      });
      assert.deepEqual(await there.keyring({ name }).list(true), []);
      assert.equal(hosted.iam.calls.at(-1).UserName, `${name}.${region}`);
      assert.equal((await there.generatedKeys()).get(name), undefined);
    }
  });

  test('an empty bucket without a block on ACLs gets one before a key may write to it', async (t) => {
    const [backend, { intercept }, [empty, full]] = [
      backendFor(hosted),
      hosted.proxy,
      [unique('empty'), unique('full')],
    ];
    for (const path of [empty, full, `${full}/object`])
      await hosted.s3.write(`/${path}`, path.includes('/') ? 'x' : undefined);
    const isAskedFor = ({ method, url }) => method === 'GET' && url.includes('publicAccessBlock');
    changing(t, hosted.proxy, {
      intercept: (request) =>
        isAskedFor(request) ? s3Error(404, 'NoSuchPublicAccessBlockConfiguration') : intercept(request),
    });
    const grants = [empty, full].map((bucket) => ({ bucket, bucketId: bucket, access: 'Write' }));
    await backend.keyring({ name: `tnt.a.${'2'.repeat(32)}` }).issue(grants, true);
    assert.deepEqual([hosted.blocks.get(empty).IgnorePublicAcls, hosted.blocks.get(full)], [true, undefined]);
  });

  test('where a key can publish an object by its ACL, it may write only to a bucket that blocks that', async (t) => {
    const [{ intercept }, full] = [hosted.proxy, unique('full')];
    for (const path of [full, `${full}/object`]) await hosted.s3.write(`/${path}`, path === full ? undefined : 'x');
    const published = new Set();
    // As Ceph does: a new bucket has no block, and an upload may bring its own ACL.
    const asCeph = (request) => {
      const { method, url, headers } = request;
      if (headers['x-amz-acl'] === 'public-read') published.add(url);
      if (!headers.authorization && published.has(url)) return (response) => response.end('trial');
      const hasNoBlock =
        method === 'GET' && url.includes('publicAccessBlock') && !hosted.blocks.has(url.split(/[/?]/)[1]);
      return hasNoBlock ? s3Error(404, 'NoSuchPublicAccessBlockConfiguration') : intercept(request);
    };
    changing(t, hosted.proxy, { intercept: asCeph });
    const ring = backendFor(hosted).keyring({ name: `tnt.a.${'4'.repeat(32)}` });
    const issue = (access, bucket = full) => ring.issue([{ bucket, bucketId: bucket, access }], true);
    for (const bucket of [full, '*']) await assert.rejects(issue('Write', bucket), /can publish an object by its ACL/);
    await issue('Read');
    hosted.blocks.set(full, { BlockPublicAcls: true, IgnorePublicAcls: true });
    await issue('Write');
  });

  test('one odd reply does not hide the marks', async (t) => {
    const [{ buckets }, name, { intercept }] = [backendFor(hosted), unique('marked'), hosted.proxy];
    await buckets.create({ name });
    await buckets.addMark(name, 'tnt.o.mark');
    changing(t, hosted.proxy, {
      intercept: (request) => (request.url.includes('tagging') ? s3Error(501, 'NotImplemented') : intercept(request)),
    });
    await assert.rejects(buckets.findByName(name));
    hosted.proxy.intercept = intercept;
    assert.deepEqual((await buckets.findByName(name)).marks, ['tnt.o.mark']);
  });

  test('the least policy has every IAM call that was made', () => {
    const isAllowed = ({ Action, UserName, PolicyName, PolicyArn }) => {
      const arn = UserName ? `arn:aws:iam::1:user/${UserName}` : (PolicyArn ?? `arn:aws:iam::1:policy/${PolicyName}`);
      return LEAST_POLICY.Statement.some(
        (one) => one.Action.includes(`iam:${Action}`) && [one.Resource].flat().some((pattern) => matches(pattern, arn)),
      );
    };
    assert.ok(hosted.iam.calls.length > 100);
    assert.deepEqual(
      hosted.iam.calls.filter((call) => !isAllowed(call)),
      [],
    );
  });
});

test('a brought key is narrowed and released whatever its IAM user has gained, and is not widened', async () => {
  const hosted = await startFakeHosted({ isAdmin: true });
  const [backend, { state }, bucket] = [backendFor(hosted), hosted.iam, unique('data')];
  await backend.buckets.create({ name: bucket });
  const { accessKey, secretKey } = await backend.createKey('app');
  const [ring, [user]] = [backend.keyring({ name: `tnt.a.${'1'.repeat(32)}` }), state.users.values()];
  const grant = (access) => ring.grant(accessKey, [{ bucket, bucketId: bucket, access }]);
  const abilities = () =>
    abilitiesOf(s3Client(hosted.endpoint, { accesskey: accessKey, secretkey: secretKey }), hosted.s3, bucket);
  await grant('ReadWrite');

  user.groups = [{ GroupName: 'admins' }];
  hosted.iam.publish();
  assert.equal((await ring.read(accessKey, undefined, true)).hasOtherRights, true);
  await assert.rejects(grant('ReadWrite'), /is in the group admins/);
  user.keys.set('AKIASECOND', { SecretAccessKey: newKeys().secretkey, Status: 'Active' });
  hosted.iam.publish();
  await grant('Read');
  assert.equal(await abilities(), 'get list');
  await assert.rejects(grant('ReadWrite'), /has another key/);
  await assert.rejects(ring.release(accessKey, 'AKIASECOND'), /delete the old one/);
  assert.equal(await abilities(), 'get list');
  await ring.release(accessKey);
  assert.deepEqual([await abilities(), (await ring.read(accessKey, undefined, true)).isReleased], ['', true]);

  hosted.iam.lacks = /^GetPolicy$/;
  assert.deepEqual(
    (await backend.directory.read()).keys.map(({ policies }) => policies),
    ['unknown', 'unknown'],
  );
});

test('audit counts the keys whose rights it cannot know', async () => {
  const hosted = await startFakeHosted({ isAdmin: true });
  const untold = async () => /the rights of (\d+) keys?,/.exec((await auditing(hosted, {})).notes.join())?.[1] ?? 0;
  const before = Number(await untold());
  const keys = new Map([['AKIABARE', { SecretAccessKey: newKeys().secretkey, Status: 'Active' }]]);
  hosted.iam.state.users.set('no-policy', { keys, attached: new Set(), inline: new Map() });
  hosted.iam.publish();
  assert.equal(Number(await untold()), before + 1);
});
