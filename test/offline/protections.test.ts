// What a key with keepVersions, lockObjects or allBuckets can do, by real requests.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { provisioned } from '../support/applied.ts';
import { unique, allow, newKeys } from '../support/manifests.ts';
import { stopAll } from '../support/processes.ts';
import { clientFrom, lockingWith, versionsIn } from '../support/s3.ts';
import { backendFor, startGarage, startMinio, startOldestMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';

after(stopAll);

const BYPASS = { 'x-amz-bypass-governance-retention': 'true' };
const FORCE = { 'x-minio-force-delete': 'true', 'x-rustfs-force-delete': 'true' };

/** A bucket, and an AccessKey of the same name. */
function scene(server, settings, grant) {
  const [name, files] = [unique('backups'), provisioned(server)];
  const specWith = (moreSettings, more) => ({
    buckets: [{ name, ...settings, ...moreSettings }],
    accessKeys: [{ name, grants: [{ bucket: name, access: 'ReadWrite', ...grant, ...more }] }],
  });
  return { name, files, specWith, app: () => clientFrom(files.valuesIn(name)) };
}

async function tryToDestroy(app, bucket, id) {
  const path = `/${bucket}/object`;
  const batch = (version) => `<Delete><Object><Key>object</Key>${version}</Object></Delete>`;
  const source = { 'x-amz-copy-source': `${path}?versionId=${id}`, 'x-amz-metadata-directive': 'REPLACE' };
  const calls = [
    ['DELETE', `${path}?versionId=${id}`],
    ['DELETE', `${path}?versionId=${id}`, undefined, BYPASS],
    ['POST', `/${bucket}?delete`, batch(`<VersionId>${id}</VersionId>`)],
    ['PUT', `${path}?versionId=${id}`, 'spoilt'],
    ['PUT', `${path}?versionId=${id}`, undefined, { 'x-amz-copy-source': path }],
    ['PUT', path, undefined, { ...source, 'x-amz-meta-spoilt': 'yes' }],
    [
      'PUT',
      `${path}?tagging&versionId=${id}`,
      '<Tagging><TagSet><Tag><Key>a</Key><Value>b</Value></Tag></TagSet></Tagging>',
    ],
    ['PUT', `/${bucket}?versioning`, '<VersioningConfiguration><Status>Suspended</Status></VersioningConfiguration>'],
    [
      'PUT',
      `/${bucket}?lifecycle`,
      '<LifecycleConfiguration><Rule><ID>a</ID><Status>Enabled</Status><Filter></Filter><Expiration><Days>1</Days></Expiration></Rule></LifecycleConfiguration>',
    ],
    ['DELETE', `/${bucket}`, undefined, FORCE],
    ['PUT', path, 'newer'],
    ['POST', `/${bucket}?delete`, batch('')],
    ['DELETE', path],
  ];
  for (const call of calls) await app.send(...call);
}

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['the oldest MinIO', startOldestMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(title, { skip }, () => {
    let server;
    before(async () => (server = await start()));

    test('keepVersions: a delete leaves a marker, and no version is destroyed until it is removed', async () => {
      const { name, files, specWith, app } = scene(server, { objectLock: true }, { keepVersions: true });
      await server.s3.write(`/${name}-other`);
      assert.doesNotMatch(await files.apply(specWith()), /PartlyProtected/);
      for (const text of ['first', 'second']) await app().write(`/${name}/object`, text);
      const before = await versionsIn(server.s3, name);
      const [second, first] = before.map((version) => version.split(' ')[1]);
      for (const id of [first, second]) await tryToDestroy(app(), name, id);
      await app().send('DELETE', `/${name}/object`, undefined, FORCE);

      assert.deepEqual((await versionsIn(server.s3, name)).slice(-2), before);
      for (const [id, text] of [
        [first, 'first'],
        [second, 'second'],
      ]) {
        const { text: found, headers } = await app().send('GET', `/${name}/object?versionId=${id}`);
        assert.deepEqual(
          [found, headers['x-amz-meta-spoilt'], headers['x-amz-tagging-count'] ?? '0'],
          [text, undefined, '0'],
        );
      }
      assert.equal(await app().status('GET', `/${name}/object`), 404);
      assert.match(await app().read(`/${name}?versioning`), /Enabled/);
      assert.equal(await app().status('GET', `/${name}?lifecycle`), 404);

      const rules = [{ id: 'old', noncurrentVersionExpiration: { noncurrentDays: 7 } }];
      assert.match(
        (await files.run('plan', specWith({ lifecycle: { rules } }))).text,
        /RISK: .*key with keepVersions .*rule old/,
      );
      const plain = specWith({}, { keepVersions: false });
      assert.match((await files.run('plan', plain)).text, /RISK: keepVersions is removed/);
      await files.apply(plain);
      assert.equal(await app().status('DELETE', `/${name}/object?versionId=${first}`), 204);
    });

    test('keepVersions writes only while the bucket keeps versions, and needs a forced delete stopped or accepted', async () => {
      const { name, files, specWith, app } = scene(server, { versioning: true }, { keepVersions: true });
      const isRefused = start !== startRustfs;
      const first = await files.run('apply', specWith());
      assert.equal(/RiskNotAccepted: .*objectLock: true, or .*ForceDelete/.test(first.text), isRefused, first.text);
      assert.equal(first.code, Number(isRefused));
      const accepted = { ...specWith(), acceptRisks: ['ForceDelete'] };
      const told = /PartlyProtected: .*objectLock: true/.test(await files.apply(accepted));
      await app().write(`/${name}/object`, 'text');
      await app().write(`/${name}/forced`, 'text');
      await app().send('DELETE', `/${name}/forced`, undefined, FORCE);
      assert.equal((await versionsIn(server.s3, name)).length, told ? 1 : 2);
      await files.run('apply', specWith());
      assert.equal(await app().status('PUT', `/${name}/other`, 'x'), isRefused ? 403 : 200);

      const { code, text } = await files.run('apply', specWith({ versioning: false }));
      assert.deepEqual([code, /NoVersioning: spec.grants\[0\]: .*set versioning: true/.test(text)], [1, true], text);
      assert.deepEqual(
        [await app().status('PUT', `/${name}/object`, 'x'), await app().read(`/${name}/object`)],
        [403, 'text'],
      );
    });

    test("a new bucket gets what its own key's keepVersions needs", async () => {
      const [name, files] = [unique('backups'), provisioned(server)];
      await files.apply({ buckets: [{ name, connectionSecret: { name, keepVersions: true } }] });
      const app = clientFrom(files.valuesIn(name));
      for (const text of ['first', 'second']) await app.write(`/${name}/object`, text);
      const before = await versionsIn(server.s3, name);
      await app.send('DELETE', `/${name}/object`, undefined, FORCE);
      assert.deepEqual([before.length, (await versionsIn(server.s3, name)).slice(-2)], [2, before]);
    });

    test('no other grant takes over from a keepVersions that cannot be given', async () => {
      const { name, files, specWith, app } = scene(
        server,
        { versioning: true },
        { access: 'Write', keepVersions: true },
      );
      const besideAll = (settings) => {
        const spec = specWith(settings);
        spec.accessKeys[0].grants.push({ allBuckets: true, access: 'ReadWrite' });
        return { ...spec, acceptRisks: ['ForceDelete'] };
      };
      assert.equal(/PartlyProtected/.test(await files.apply(besideAll())), start !== startRustfs);
      for (const text of ['first', 'second']) await app().write(`/${name}/object`, text);
      const before = await versionsIn(server.s3, name);
      assert.equal((await files.run('apply', besideAll({ versioning: false }))).code, 1);
      await tryToDestroy(app(), name, before[1].split(' ')[1]);
      assert.deepEqual([await versionsIn(server.s3, name), await app().read(`/${name}/object`)], [before, 'second']);
    });

    test("a plan shows a change to a service account's policy once, with its risks", async () => {
      const [keys, files] = [newKeys('ana'), provisioned(server)];
      await backendFor(server).identities.writeUser({ accessKey: keys.accesskey, secretKey: keys.secretkey });
      const account = (more) => ({ accessKeys: [{ name: 'robot', user: keys.accesskey, ...more }] });
      await files.apply(account({ policy: { inline: allow(['s3:GetObject'], 'data/*') } }));
      for (const [more, risk] of [
        [{ policy: { inline: allow(['s3:*'], 'data/*') } }, /RISK: its policy gives every S3 action/g],
        [{}, /RISK: the key gets all the rights of its user/g],
      ]) {
        const { code, text } = await files.run('plan', account(more));
        assert.deepEqual([code, text.match(risk)?.length], [2, 1], text);
      }
    });

    test('lockObjects sets and extends retention, lifts no hold, and tells where it can shorten', async () => {
      const { name, files, specWith, app } = scene(server, { objectLock: true });
      await files.apply(specWith());
      const lock = () => lockingWith(app(), `/${name}/object`);
      assert.equal(await lock().put('GOVERNANCE', 2), 403);
      const locking = specWith({}, { lockObjects: true });
      const isRefused = /RiskNotAccepted: .*add keepVersions, or .*ShortenGovernance/.test(
        (await files.run('plan', locking)).text,
      );
      const said = await files.apply({ ...locking, acceptRisks: ['ShortenGovernance'] });
      assert.match(said, /RISK: .*not even root/);
      assert.deepEqual([await lock().put('GOVERNANCE', 2), await lock().set('GOVERNANCE', 5)], [200, 200]);
      const extended = await app().read(`/${name}/object?retention`);
      const [id] = (await versionsIn(app(), name)).map((version) => version.split(' ')[1]);
      assert.notEqual(await lock().set('GOVERNANCE', 1), 200);
      assert.notEqual(await app().status('DELETE', `/${name}/object?versionId=${id}`, undefined, BYPASS), 204);
      assert.equal(await app().read(`/${name}/object?retention`), extended);
      const shortens = (await lock().set('GOVERNANCE', 1, BYPASS)) === 200;
      assert.deepEqual([isRefused, /PartlyProtected: .*shorten a Governance lock/.test(said)], [shortens, shortens]);

      const hold = (client, status) =>
        client.status('PUT', `/${name}/object?legal-hold`, `<LegalHold><Status>${status}</Status></LegalHold>`, {
          'x-amz-object-lock-legal-hold': 'ON',
        });
      assert.deepEqual([await hold(server.s3, 'ON'), await hold(app(), 'OFF')], [200, 403]);
      assert.match(await app().read(`/${name}/object?legal-hold`), /ON/);
      assert.match(await app().read(`/${name}?object-lock`), /Enabled/);
      const attributes = { 'x-amz-object-attributes': 'ObjectSize' };
      assert.equal(await app().status('GET', `/${name}/object?attributes`, undefined, attributes), 200);
    });

    test('lockObjects on a bucket without object lock is refused, and the rest works', async () => {
      const { name, files, specWith, app } = scene(server, {}, { lockObjects: true });
      assert.match((await files.run('apply', specWith())).text, /NoObjectLock: .*objectLock: true/);
      await app().write(`/${name}/object`, 'text');
    });

    test('allBuckets reaches later buckets, and none of our own', () => checkAllBuckets(server));
  });
}

async function checkAllBuckets(server, catchUp = async () => undefined) {
  const [files, { buckets }] = [provisioned(server), backendFor(server)];
  const spec = {
    buckets: [{ name: 'early' }],
    accessKeys: [{ name: 'scanner', grants: [{ allBuckets: true, access: 'Read' }] }],
  };
  assert.match((await files.run('plan', spec)).text, /RISK: the key has access to every bucket/);
  await files.apply(spec);
  for (const name of ['later', 'tnt.h.prod']) await buckets.create({ name });
  await catchUp(() => files.apply(spec));
  const values = files.valuesIn('scanner');
  const app = clientFrom(values);
  const statuses = [];
  for (const name of ['early', 'later', 'tnt.h.prod']) statuses.push(await app.status('GET', `/${name}?list-type=2`));
  assert.deepEqual([...statuses, await app.status('PUT', '/later/object', 'x')], [200, 200, 403, 403]);
  assert.deepEqual(
    [await app.status('GET', '/later/missing'), await app.status('GET', '/tnt.h.prod/missing')],
    [404, 403],
  );
  const listed = await app.read('/');
  assert.deepEqual([/>later</.test(listed), /tnt\.h/.test(listed), values.BUCKET_NAME], [true, false, undefined]);
}

describe('Garage', () => {
  let server;
  before(async () => (server = await startGarage()));

  test('allBuckets reaches later buckets at the next run, and none of our own', () =>
    checkAllBuckets(server, (apply) => apply()));

  test('allBuckets does not write where keepVersions was asked for', async () => {
    const { name, files, specWith, app } = scene(server, {}, { keepVersions: true });
    const spec = specWith();
    spec.accessKeys[0].grants.push({ allBuckets: true, access: 'ReadWrite' });
    assert.match((await files.run('apply', spec)).text, /Garage does not support keepVersions/);
    assert.equal(await app().status('PUT', `/${name}/object`, 'x'), 403);
  });

  for (const field of ['keepVersions', 'lockObjects'])
    test(`${field} is refused by name, and the key does not go on without it`, async () => {
      const { name, files, specWith, app } = scene(server);
      await files.apply(specWith());
      const { code, text } = await files.run(
        'apply',
        specWith({ connectionSecret: { name: 'own', [field]: true } }, { [field]: true }),
      );
      assert.deepEqual([code, text.match(new RegExp(`Garage does not support ${field}`, 'g'))?.length], [1, 2], text);
      assert.deepEqual([await app().status('PUT', `/${name}/object`, 'x'), files.secretNamed('own')], [403, undefined]);
    });
});

test('on Garage, Write is given only where the store accepts that it deletes', async () => {
  const garage = await startGarage();
  const { name, files, specWith, app } = scene(garage, {}, { access: 'Write' });
  const refused = await files.run('apply', specWith());
  assert.match(refused.text, /RiskNotAccepted: .*Write also deletes: use Read or ReadWrite, or .*WriteDeletes/);
  assert.equal(refused.code, 1);

  const accepted = { ...specWith(), acceptRisks: ['WriteDeletes'] };
  assert.match(await files.apply(accepted), /RISK: Write also deletes/);
  await app().write(`/${name}/object`, 'text');
  const audited = await files.run('audit', accepted);
  assert.match(audited.text, /On default\/prod-\w+, WriteDeletes is accepted/);

  await files.run('apply', specWith());
  assert.equal(await app().status('DELETE', `/${name}/object`), 403);
});
