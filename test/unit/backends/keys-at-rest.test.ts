// What a resync spares itself when it checks many keys, and what it still finds.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { PolicyListings } from '../../../backends/admin-api/iam/policy-listings.ts';
import { connect } from '../../../backends/connect.ts';
import { inBulk } from '../../../backends/contract/bulk.ts';
import { MANAGED, Policies } from '../../../backends/plain-s3/iam/policies.ts';
import { wantedBy } from '../../../engine/loop/bulk.ts';
import { permanent, transient } from '../../../failures/failure.ts';
import { FakeRustfs } from '../../support/fakes/rustfs.ts';
import { newSecret, resource } from '../../support/manifests.ts';
import { backendFor } from '../../support/programs/servers.ts';

function serverWithKeys(count, policyCount = 0) {
  const items = (kind, length) => Array.from({ length }, (_, index) => resource(kind, 'ns', `item-${index}`, {}));
  const wanted = wantedBy([...items('AccessKey', count), ...items('Policy', policyCount)]);
  const [fake, paths] = [new FakeRustfs(), []];
  const transport = async (request) => paths.push(request.path) && fake.handle(request);
  const real = backendFor({
    external: { backend: 'rustfs', endpoint: 'http://fake.test' },
    keys: fake.keys,
    transport,
  });
  const secrets = new Map(Array.from({ length: count }, (_, index) => [`key-${index}`, newSecret()]));
  for (const [name, secretKey] of secrets) fake.admin.users.set(name, { secretKey, status: 'enabled', policies: [] });
  /** Resolves to the keys that do not work, and to how many were tried. */
  async function resync(isRoutine = true) {
    const [bulk, dead] = [inBulk(real, () => ({ ...wanted, isRoutine })), []];
    paths.length = 0;
    for (const [name, secretKey] of secrets)
      if (!(await bulk.keyring({ name }).read(name, secretKey))?.hasSecret) dead.push(name);
    return { dead, tried: paths.filter((path) => path.includes('location')).length };
  }
  return { users: fake.admin.users, secrets, resync };
}

test('300 keys take turns, and a secret that was replaced on the server is found within 8 resyncs', async () => {
  const { users, resync } = serverWithKeys(300);
  assert.deepEqual(await resync(), { dead: [], tried: 300 });
  for (let round = 0; round < 2; round++) assert.ok([37, 38].includes((await resync()).tried));
  for (const user of users.values()) user.secretKey = newSecret();
  for (let round = 0; round < 7; round++) await resync();
  assert.equal((await resync()).dead.length, 300);
});

test('a key that was removed or disabled, or whose Secret was edited, does not wait for its turn', async () => {
  const { users, secrets, resync } = serverWithKeys(80);
  await resync();
  for (const name of ['key-0', 'key-1']) users.delete(name);
  for (const name of ['key-2', 'key-3']) users.get(name).status = 'disabled';
  for (const name of ['key-4', 'key-5']) secrets.set(name, newSecret());
  assert.deepEqual((await resync()).dead, [...secrets.keys()].slice(0, 6));
});

test('40 keys are all tried in each resync, and so are any number by a command', async () => {
  const [few, many] = [serverWithKeys(40), serverWithKeys(41)];
  for (let round = 0; round < 3; round++)
    assert.deepEqual([(await few.resync()).tried, (await many.resync(false)).tried], [40, 41]);
});

test('policies do not make a few keys take turns', async () => {
  const { resync } = serverWithKeys(10, 300);
  for (let round = 0; round < 3; round++) assert.equal((await resync()).tried, 10);
});

test('keys that are newer than the list of service accounts share a new list when they are revoked', async () => {
  const [fake, paths] = [new FakeRustfs(), []];
  const transport = async (request) => paths.push(request.path) && fake.handle(request);
  const rootKeys = async () => ({ accessKey: fake.keys.accesskey, secretKey: fake.keys.secretkey });
  const backend = connect({ backend: 'rustfs', endpoint: 'http://fake.test' }, { transport, rootKeys }, 60_000);
  for (const names of [['first'], ['second', 'third']]) {
    for (const accessKey of names) await backend.identities.writeUser({ accessKey, secretKey: newSecret() });
    for (const name of names) assert.deepEqual(await backend.keyring({ name }).dependentsOf(name), []);
  }
  const listings = paths.flatMap((path) => /list-(access-keys-bulk|service-accounts)/.exec(path)?.[1] ?? []);
  assert.deepEqual(listings, ['access-keys-bulk', 'access-keys-bulk']);
});

const policies = (count) => new Map(Array.from({ length: count }, (_, index) => [`policy-${index}`, {}]));

for (const [what, { tookMs = 10, reply = policies(300), users = 300 }, listings] of [
  ['is short', {}, 3],
  ['holds the server up for long', { tookMs: 600 }, 2],
  ["is mostly of others' policies", { reply: policies(1300) }, 1],
  ['is refused', { reply: permanent('AccessDenied', 'no') }, 1],
  ['finds the server away', { reply: transient('Unreachable', 'away') }, 3],
  ['runs out of time', { reply: transient('Unreachable', 'late'), tookMs: 15_000 }, 2],
  ['would be of very many users', { users: 2001 }, 0],
])
  test(`a listing of policies that ${what} is made in ${listings} of 3 resyncs`, async () => {
    let [now, calls] = [0, 0];
    const list = () => {
      now += tookMs;
      calls++;
      return reply instanceof Map ? Promise.resolve(reply) : Promise.reject(reply);
    };
    const routine = new PolicyListings(list, () => now);
    for (let round = 0; round < 3; round++, now += 60_000) await routine.take(users, users);
    assert.equal(calls, listings);
  });

test('IAM is not asked again for a list of inline policies that it has not implemented', async () => {
  for (const [code, asked] of [
    ['NotImplemented', 1],
    ['MethodNotAllowed', 3],
  ]) {
    const calls = [];
    const lacking = permanent('Unsupported', 'no').with({ code });
    const list = async (action) => (calls.push(action) && action === 'ListUserPolicies' ? Promise.reject(lacking) : []);
    const iam = new Policies({ list, call: async () => ({ PolicyDocument: '{}' }) }, MANAGED);
    // The one inline policy that can be read by its name is still found.
    for (const user of ['ana', 'ben', 'cem']) assert.equal((await iam.of(user)).length, 1);
    assert.equal(calls.filter((action) => action === 'ListUserPolicies').length, asked);
  }
});
