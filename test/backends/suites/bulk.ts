import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { EVERYTHING, inBulk } from '../../../backends/contract/bulk.ts';
import { httpTransport } from '../../../backends/http/transport.ts';
import { canonicalPolicy } from '../../../s3-documents/policy.ts';
import { allow, newSecret, unique } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { backendFor } from '../../support/programs/servers.ts';
import { createBucket, SAMPLES } from './buckets.ts';

/** A read of the whole store gives what single reads give. */
export function bulkSuite(server, backend) {
  const { buckets, settings, identities, groups, capabilities } = backend;
  const [ring, user, other] = [{ name: `tnt.a.${'b'.repeat(32)}` }, unique('user'), unique('user')];
  const accounts = [];

  function counted() {
    const [paths, transport] = [[], httpTransport(60_000)];
    const noting = (request) => paths.push(request.path) && transport(request);
    return { paths, bulk: inBulk(backendFor({ ...server, transport: noting }), () => EVERYTHING) };
  }

  before(async () => {
    for (const [feature, [setting, valueFor]] of Object.entries(SAMPLES)) {
      if (!valueFor || !capabilities.supports.includes(feature)) continue;
      const name = await createBucket(backend, { objectLock: setting === 'retention' });
      const writing = () => settings[setting].write(name, valueFor(name));
      // The oldest MinIO refuses the one, and RustFS refuses quotas for a moment after it starts.
      await (feature === 'delMarkerExpiration' ? writing().catch(() => undefined) : eventually(writing, 20_000));
      if (setting !== 'quota') await buckets.addMark(name, unique('tnt.o.mark'));
    }
    await createBucket(backend);

    const [policy, on, off] = [unique('policy'), unique('group'), unique('group')];
    await identities.writePolicy(policy, allow(['s3:GetObject'], 'a & b/*'));
    await identities.writeUser({ accessKey: user, secretKey: newSecret() });
    await identities.writeUser({ accessKey: other, secretKey: newSecret() }, false);
    await identities.attachPolicies(user, [policy, 'readwrite']);
    for (const group of [on, off]) {
      await groups.setMembership(group, [user, other], true);
      await groups.attachPolicies(group, [policy]);
    }
    await groups.setEnabled(off, false);
    const keyring = backend.keyring(ring, user);
    for (const grants of [undefined, [{ bucket: 'data', access: 'Read' }], []])
      accounts.push((await keyring.issue(grants, false)).accessKey);
    await keyring.setEnabled(accounts[2], false, []);
  });

  test("every bucket's mark and settings are the same, with no call for one that the export has", async () => {
    const { paths, bulk } = counted();
    // The oldest MinIO gives a policy's actions in a new order each time.
    const ordered = (value) => (value?.Statement ? canonicalPolicy(value) : value);
    const everything = async (from, name) => [
      await from.buckets.findByName(name),
      await from.buckets.hasObjectLock(name),
      ...(await Promise.all(Object.values(from.settings).map((access) => access.read(name)))).map(ordered),
    ];
    const names = await buckets.list();
    assert.ok(names.length > 10);
    for (const name of names) assert.deepEqual(await everything(bulk, name), await everything(backend, name), name);
    const [version] = await backend.versions();
    const isReadAlone = (path) => version.includes('2024-02') && /\?policy|\/info/.test(path);
    assert.deepEqual(
      paths.filter((path) => !/^\/$|export-bucket-metadata|\?cors/.test(path) && !isReadAlone(path)),
      [],
    );
  });

  test('users, groups, policies and service accounts are the same, from one call', async () => {
    const { paths, bulk } = counted();
    const everything = async (from) => {
      const [users, policies] = [await from.identities.listUsers(), await from.identities.listPolicies()];
      const names = (await from.groups.list()).sort();
      return {
        users,
        names,
        policies: new Map([...policies].map(([name, policy]) => [name, canonicalPolicy(policy)])),
        each: await Promise.all([...users.keys()].sort().map((name) => from.identities.readUser(name))),
        groups: await Promise.all(names.map((name) => from.groups.read(name))),
        ofUser: await from.identities.serviceAccountsOf(user),
        accounts: (await Promise.all(accounts.map((key) => from.keyring(ring, user).read(key)))).map((found) => ({
          ...found,
          policy: found.policy && canonicalPolicy(found.policy),
        })),
      };
    };
    assert.deepEqual(await everything(bulk), await everything(backend));
    assert.deepEqual(
      paths.map((path) => path.split('/').at(-1)),
      ['export-iam'],
    );
  });

  test('what the read lacks is asked for, and it cannot be written through', async () => {
    const { bulk } = counted();
    await Promise.all([bulk.buckets.findByName('missing'), bulk.identities.listUsers()]);
    const [late, accessKey] = [await createBucket(backend), unique('late')];
    await settings.tags.write(late, { a: 'b' });
    await identities.writeUser({ accessKey, secretKey: newSecret() });
    assert.equal((await bulk.buckets.findByName(late)).id, late);
    assert.deepEqual(await bulk.settings.tags.read(late), { a: 'b' });
    assert.equal((await bulk.identities.readUser(accessKey)).enabled, true);
    await assert.rejects(bulk.settings.tags.write(late, {}), { reason: 'InternalError' });
    await assert.rejects(bulk.identities.removeUser(accessKey), { reason: 'InternalError' });
  });

  test("everyone's service accounts are listed at once, unless the release is from before that", async () => {
    const listed = await backend.directory.listKeys();
    if ((await backend.versions()).join().startsWith('2024-02')) return assert.equal(listed, undefined);
    const theirs = listed.filter(({ parent }) => parent === user).map(({ accessKey }) => accessKey);
    assert.deepEqual(theirs, accounts.toSorted());
  });
}
