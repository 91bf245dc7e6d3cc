// Later runs, after both servers have been in use.
import assert from 'node:assert/strict';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { load } from 'js-yaml';
import { digestOf } from '../../schemas/values/digest.ts';
import { allow, newKeys, newSecret } from '../support/manifests.ts';
import { historyOf, migration } from '../support/migration.ts';
import { stopAll, tempFile, tenantry } from '../support/processes.ts';
import { behindProxy, s3Error } from '../support/programs/proxy.ts';
import { seededRandom } from '../support/random.ts';
import { abilitiesOf, s3Client, versionsIn } from '../support/s3.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';

after(stopAll);

const READ = ['s3:GetObject', 's3:ListBucket'];
const asKeys = ({ accesskey, secretkey }) => ({ accessKey: accesskey, secretKey: secretkey });
const policyFile = (policy) => tempFile('policy.json', JSON.stringify(policy));

async function company(start, names) {
  const [source, destination] = await Promise.all([startMinio(), start()]);
  const [from, to] = [source, destination].map((server) => backendFor(server));
  await source.mc('mb', 's/data', 's/kept');
  await from.settings.versioning.write('kept', {});
  await from.identities.writePolicy('rw', allow(['s3:*'], 'data*'));
  await from.identities.writePolicy('ro', allow(READ, 'data*'));
  const keys = Object.fromEntries(names.map((name) => [name, newKeys(name)]));
  for (const one of Object.values(keys)) {
    await from.identities.writeUser(asKeys(one));
    await from.identities.attachPolicies(one.accesskey, ['rw']);
  }
  const can = (as) => abilitiesOf(s3Client(destination.endpoint, as), destination.s3, 'data', 'try/');
  return { source, destination, from, to, keys, can, moving: migration(source, destination) };
}

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(`from MinIO to ${title}`, { skip }, () => {
    test('what changed only at the source follows, and what changed at the destination stays', async () => {
      const { source, destination, from, to, keys, can, moving } = await company(start, [
        'gone',
        'there',
        'here',
        'both',
        'fired',
      ]);
      const [robot, guard] = [newKeys('robot'), newKeys('guard')];
      const denial = { Effect: 'Deny', Action: ['s3:DeleteObjectVersion'], Resource: ['arn:aws:s3:::*'] };
      const own = policyFile({ ...allow(['s3:*']), Statement: [...allow(['s3:*']).Statement, denial] });
      await from.identities.attachPolicies(keys.here.accesskey, ['readwrite']);
      for (const step of [
        `admin user svcacct add s ${keys.gone.accesskey} --access-key ${robot.accesskey} --secret-key ${robot.secretkey}`,
        `admin user svcacct add s ${keys.here.accesskey} --access-key ${guard.accesskey} --secret-key ${guard.secretkey} --policy ${own}`,
        'quota set s/data --size 1GiB',
        'tag set s/data a=1&b=2',
        'ilm rule add s/data --prefix old/ --expire-days 30',
        'cp /etc/hosts s/kept/a',
      ])
        await source.mc(...step.split(' '));
      await moving.must();
      const [, id] = (await versionsIn(destination.s3, 'kept'))[0].split(' ');
      const guarded = s3Client(destination.endpoint, guard);
      assert.deepEqual(
        [await guarded.status('GET', '/kept/a'), await guarded.status('DELETE', `/kept/a?versionId=${id}`)],
        [200, 403],
      );

      const renewed = (name) => ({ ...keys[name], secretkey: newSecret() });
      const [there, here, newcomer] = [renewed('there'), renewed('here'), newKeys('new')];
      await from.identities.removeUser(keys.gone.accesskey);
      for (const one of [here, newcomer]) await from.identities.writeUser(asKeys(one));
      for (const name of ['there', 'both']) await from.identities.attachPolicies(keys[name].accesskey, ['ro']);
      await from.settings.quota.write('data', undefined);
      await source.mc('tag', 'set', 's/data', 'a=3');
      await from.settings.lifecycle.write('data', undefined);
      await to.identities.writeUser(asKeys(there));
      await to.identities.attachPolicies(keys.both.accesskey, []);
      await to.identities.removeUser(keys.fired.accesskey);

      const planned = await moving.run('--dry-run');
      assert.equal(planned.code, 2);
      assert.match(
        planned.stdout,
        new RegExp(`User ${newcomer.accesskey}: new[^]*User ${keys.gone.accesskey}: switched off`),
      );
      const { code, stdout, stderr } = await moving.run();
      assert.equal(code, 1, stdout + stderr);
      assert.match(
        stdout,
        new RegExp(`has it:\n {2}User ${keys.both.accesskey} had its policies changed on both sides\n$`),
        stderr,
      );
      const abilities = [];
      for (const one of [keys.gone, robot, keys.there, there, keys.here, here, keys.both, keys.fired])
        abilities.push(await can(one));
      assert.deepEqual(abilities, ['', '', '', 'get list', '', 'get list put delete', '', '']);
      assert.deepEqual(
        await Promise.all(['quota', 'tags', 'lifecycle'].map((name) => to.settings[name].read('data'))),
        [undefined, { a: '3' }, undefined],
      );
      const { users } = load(readFileSync(join(moving.out, 'tenant.yaml'), 'utf8')).spec;
      assert.equal(users.find(({ name }) => name === keys.gone.accesskey).disabled, true);
      assert.match((await tenantry(['plan', moving.out])).stdout, /^No changes/m);
      await source.mc('admin', 'user', 'svcacct', 'add', 's', keys.fired.accesskey, '--access-key', 'orphan');
      const last = await moving.must('--accept-loss', 'conflicts');
      assert.deepEqual(
        [/To set up/.test(last), /orphan is of a user that was deleted/.test(last)],
        [false, true],
        last,
      );
    });

    test('a folder without a state, and copies with a bare stamp, are followed up', async () => {
      const { source, destination, from, to, keys, can, moving } = await company(start, ['gone', 'there']);
      for (const path of ['data/a', 'data/b', 'data/c', 'kept/a']) await source.s3.write(`/${path}`, path);
      await moving.must('--accept-loss', 'versions');
      rmSync(join(moving.out, '.state'), { recursive: true });
      const stamp = digestOf([await from.serverId(), 'data']);
      for (const path of ['data/a', 'data/b'])
        await destination.s3.must('PUT', `/${path}`, path, { 'x-amz-meta-tenantry-migrated': stamp });

      await destination.s3.must('PUT', '/data/c', undefined, { 'x-amz-copy-source': '/data/b' });
      await destination.s3.must('PUT', '/data/own', undefined, { 'x-amz-copy-source': '/data/b' });
      await Promise.all([source.s3.write('/data/a', 'newer'), source.s3.write('/kept/a', 'newer')]);
      await from.identities.removeUser(keys.gone.accesskey);
      await to.identities.writeUser({ ...asKeys(keys.there), secretKey: newSecret() });
      const said = await moving.must('--accept-loss', 'conflicts,deletions', '--follow-deletions');
      assert.match(said, /data: own, which the source lacks[^]*data: c was changed on both sides/);
      assert.equal(await destination.s3.read('/data/own'), 'data/b');
      assert.deepEqual(
        [
          await destination.s3.read('/data/a'),
          await destination.s3.read('/data/c'),
          await can(keys.gone),
          await can(keys.there),
        ],
        ['newer', 'data/b', '', ''],
      );
      assert.deepEqual(await historyOf(destination.s3, 'kept'), await historyOf(source.s3, 'kept'));
    });
  });
}

describe('no run ends well that has lost something', () => {
  let source, destination, from, to;
  before(async () => {
    [source, destination] = await Promise.all([startMinio(), startMinio()]);
    [from, to] = await Promise.all([source, destination].map(behindProxy));
  });
  async function movingOf(...buckets) {
    for (const name of buckets)
      await source.s3.must('PUT', `/${name}`).then(() => source.s3.write(`/${name}/a`, 'old'));
    return migration(from, to, '--buckets', buckets.join());
  }

  test('a bucket that is made again is copied again, though that run stops early', async () => {
    const moving = await movingOf('again', 'stays');
    await moving.must();
    await destination.mc('rb', '--force', 's/again');
    await moving.run('--job', '2');
    await moving.must();
    assert.equal(await destination.s3.read('/again/a'), 'old');
  });

  test('an object that is listed and cannot be read is a difference', async (t) => {
    const moving = await movingOf('unread');
    from.fail(/^(HEAD|GET) \/unread\/a/, s3Error(404, 'NoSuchKey'));
    t.after(from.heal);
    const { code, stderr } = await moving.run();
    assert.deepEqual([code, /unread: a is missing or out of date: .*NoSuchKey/.test(stderr)], [1, true], stderr);
  });

  test("a deletion does not follow over an app's tags, nor a change over its write during another bucket's copy", async (t) => {
    const moving = await movingOf('early', 'late', 'tagged');
    await moving.must();
    await destination.mc('tag', 'set', 's/tagged/a', 'keep=yes');
    await source.s3.must('DELETE', '/tagged/a');
    for (const name of ['early', 'late']) await source.s3.write(`/${name}/a`, 'new');
    to.intercept = async ({ line }) =>
      void (/^PUT \/early\/a/.test(line) && (await destination.s3.write('/late/a', "the app's")));
    t.after(to.heal);
    const { code, stdout } = await moving.run('--follow-deletions');
    assert.match(stdout, /late: a was changed on both sides\n +tagged: a was changed on both sides/);
    const texts = await Promise.all(['early', 'late', 'tagged'].map((name) => destination.s3.read(`/${name}/a`)));
    assert.deepEqual([code, texts], [1, ['new', "the app's", 'old']]);
  });
});

test('after random edits on both sides, nothing written at the destination is lost, and no key has more', async () => {
  const { source, destination, from, to, keys, can, moving } = await company(startMinio, ['ana', 'ben', 'cat']);
  const random = seededRandom(Number(process.env.SEED ?? 1));
  const PATHS = ['/data/a', '/data/b', '/kept/a', '/kept/b'];
  const RIGHTS = { rw: 'get list put delete', ro: 'get list' };
  const secrets = Object.values(keys);
  // By user: what was last given to it at the source, or at the destination once someone has changed it there.
  const truth = Object.fromEntries(secrets.map((one) => [one.accesskey, { ...one, policy: 'rw' }]));
  const [written, taken] = [new Map(), new Set()];
  await moving.must();

  async function editObject(server, text) {
    const path = random.pick(PATHS);
    const isDelete = random.chance(0.25);
    await server.s3.must(isDelete ? 'DELETE' : 'PUT', path, isDelete ? undefined : text);
    if (server === destination) written.set(path, isDelete ? undefined : text);
  }
  async function editUser({ identities }) {
    const user = random.pick(Object.values(truth));
    const field = random.pick(['secretkey', 'policy', 'secretkey', 'policy', 'isGone']);
    const value = { secretkey: newSecret(), policy: random.pick(['ro', 'rw']), isGone: true }[field];
    const now = await identities.readUser(user.accesskey);
    if (!now?.enabled || (field === 'policy' && now.policies[0] === value)) return;
    const edited = { ...user, [field]: value };
    if (field === 'secretkey') secrets.push(edited);
    if (field === 'isGone') await identities.removeUser(user.accesskey);
    else
      await (field === 'policy'
        ? identities.attachPolicies(user.accesskey, [value])
        : identities.writeUser(asKeys(edited)));
    const atSource = await from.identities.readUser(user.accesskey);
    // Where both sides have come to the same, the source leads again.
    const agrees = field === 'policy' && atSource?.policies[0] === (identities === to.identities ? value : user.policy);
    if (identities === to.identities || !taken.has(user.accesskey + field)) user[field] = value;
    if (identities === to.identities) taken.add(user.accesskey + field);
    if (agrees) taken.delete(user.accesskey + field);
  }

  for (let round = 0; round < 6; round++) {
    for (const [server, backend] of [
      [destination, to],
      [source, from],
    ]) {
      for (const edit of server === source ? [1, 2, 3] : [1])
        await editObject(server, `${server.endpoint} ${round} ${edit}`);
      await editUser(backend);
    }
    await moving.must('--accept-loss', 'conflicts', '--follow-deletions');
    for (const path of PATHS) {
      const textOn = async ({ s3 }) => ((await s3.status('HEAD', path)) === 200 ? s3.read(path) : undefined);
      const expected = written.has(path) ? written.get(path) : await textOn(source);
      if (expected !== undefined || !written.has(path))
        assert.equal(await textOn(destination), expected, `${round} ${path}`);
    }
    for (const one of secrets) {
      const { secretkey, policy, isGone } = truth[one.accesskey];
      assert.equal(
        await can(one),
        secretkey === one.secretkey && !isGone ? RIGHTS[policy] : '',
        `${round} ${one.accesskey}`,
      );
    }
  }
});

test('to Garage, a key keeps its value where that is taken, and gets no grant of which a part was denied', async () => {
  const { source, destination, from, to, keys, moving } = await company(startGarage, ['writer', 'guarded', 'gone']);
  const denial = { Effect: 'Deny', Action: ['s3:DeleteObjectVersion'], Resource: ['arn:aws:s3:::data/*'] };
  await from.identities.writePolicy('guard', { Version: '2012-10-17', Statement: [denial] });
  await from.identities.attachPolicies(keys.guarded.accesskey, ['rw', 'guard']);
  await source.s3.write('/data/a', 'text');
  const accepted = ['--accept-loss', 'policies,versions'];
  assert.match(await moving.must(...accepted), new RegExp(`key ${keys.guarded.accesskey}: s3:PutObject`));
  const statuses = async (as) => {
    const app = s3Client(destination.endpoint, as, 'garage');
    return [await app.status('GET', '/data/a'), await app.status('PUT', '/data/b', 'text')];
  };
  const [writer, guarded, gone] = Object.values(keys).map(({ accesskey }) => moving.keysFor(accesskey));
  assert.deepEqual(
    [await statuses(writer), await statuses(guarded)],
    [
      [200, 200],
      [200, 403],
    ],
  );
  const isKept = to.capabilities.keyForm.takes(asKeys(keys.writer), await to.versions());
  assert.equal(writer.secretkey === keys.writer.secretkey, isKept);

  await from.identities.removeUser(keys.gone.accesskey);
  await from.identities.writeUser({ ...asKeys(keys.writer), secretKey: newSecret() });
  await moving.must(...accepted);
  assert.deepEqual(
    [await statuses(gone), await statuses(writer), await statuses(moving.keysFor(keys.writer.accesskey))],
    [[403, 403], isKept ? [403, 403] : [200, 200], [200, 200]],
  );
  await source.mc('rb', '--force', 's/data');
  assert.doesNotMatch(await moving.must(...accepted), /To set up|Changed/);
});

test('a service account and a membership of a user that does not move are losses, and hold up nothing', async () => {
  const { source, from, to, keys, moving } = await company(startMinio, ['app']);
  const [brought, account] = [newKeys('brought'), newKeys('account')];
  const ring = { name: `tnt.a.${'0'.repeat(32)}` };
  await from.keyring(ring).bring(asKeys(brought), [{ bucket: 'data', access: 'Read' }]);
  await from.keyring(ring, brought.accesskey).bring(asKeys(account));
  await source.mc('admin', 'group', 'add', 's', 'staff', brought.accesskey, keys.app.accesskey);

  const said = await moving.must('--accept-loss', 'keys,policies');
  assert.match(said, new RegExp(`key ${account.accesskey}: it belongs to ${brought.accesskey}, which does not move`));
  assert.match(said, new RegExp(`group staff: its member ${brought.accesskey}, which does not move`));
  assert.deepEqual((await to.groups.read('staff')).members, [keys.app.accesskey]);
});
