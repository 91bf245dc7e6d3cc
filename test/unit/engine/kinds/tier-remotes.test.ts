// A store that is a tier's remote keeps the tier's objects, its key and that key's rights.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cachesOf, indexOver } from '../../../../engine/relations/item-index.ts';
import { tiersLeadingTo } from '../../../../engine/kinds/tier/remotes.ts';
import { ENDPOINTS, Simulation } from '../../../model/simulation.ts';
import { newKeys, resource, secret } from '../../../support/manifests.ts';
import { seededRandom } from '../../../support/random.ts';

const on = (Effect, Action, path, more) => ({ Effect, Action, Resource: `arn:aws:s3:::${path}`, ...more });
const LIST = on('Allow', 's3:ListBucket', 'cold', { Condition: { StringLike: { 's3:prefix': 'hot/*' } } });
const OBJECTS = on('Allow', 's3:*Object', 'cold/hot/*');

/** A Tier on another store, whose server has the key. */
function tierWith(accessKeyId, spec = {}, bucket = 'cold') {
  const minio = { endpoint: ENDPOINTS.first, bucket, prefix: 'hot/' };
  const tier = resource('Tier', 'storage', `to-${bucket}`, {
    name: 'COLD',
    type: 'minio',
    minio,
    storeRef: { name: 'hot' },
    ...spec,
  });
  return { ...tier, status: { owned: true, accessKeyId, target: { type: 'minio', ...minio } } };
}

async function settle(world) {
  for (let round = 0; round < 2; round++) {
    await world.checkStore();
    for (const [name, { kind }] of [...world.items]) if (kind !== 'Tier') await world.reconcile(name, 0);
    await world.countKeys(0);
  }
}

const reasonOf = (world, name) => world.items.get(name)?.status.reason;
const declarePolicy = (world, name, Statement) =>
  world.apply('Policy', 'storage', name, { document: { inline: { Version: '2012-10-17', Statement } } });

async function withMover({ policies = ['move', 'other'], groups = [], isServiceAccount = false } = {}) {
  const [world, keys] = [new Simulation(seededRandom(0)), newKeys('mover')];
  world.secrets.set('mover', secret('storage', 'mover', keys));
  declarePolicy(world, 'move', [LIST, OBJECTS]);
  declarePolicy(world, 'spare', [LIST, OBJECTS]);
  declarePolicy(world, 'other', [on('Allow', 's3:*', 'other/*')]);
  world.apply('User', 'storage', 'mover', { policies });
  for (const name of groups) world.apply('Group', 'storage', name, { members: ['mover'], policies: ['move', 'other'] });
  if (isServiceAccount) world.apply('AccessKey', 'storage', 'account', { user: 'mover' });
  await settle(world);
  const account = world.connectionSecrets.get('storage/account')?.data.AWS_ACCESS_KEY_ID;
  world.items.set('to-cold', tierWith(isServiceAccount ? account : keys.accesskey));
  world.writes.length = 0;
  return world;
}

for (const [title, statements, reason] of [
  ['moves to another prefix', [LIST, on('Allow', 's3:*Object', 'cold/warm/*')], 'InUse'],
  ['keeps a part of the prefix', [LIST, on('Allow', 's3:*Object', 'cold/hot/a*')], 'InUse'],
  ['becomes read-only', [LIST, on('Allow', 's3:GetObject', 'cold/hot/*')], 'InUse'],
  ['gains a denial', [LIST, OBJECTS, on('Deny', 's3:GetObject', 'cold/*')], 'InUse'],
  ['lists under another condition', [{ ...LIST, Condition: { StringLike: { 's3:prefix': 'x' } } }, OBJECTS], 'InUse'],
  ['gains a denial beside the prefix', [LIST, OBJECTS, on('Deny', 's3:GetObject', 'cold/warm/*')], 'Reconciled'],
  ['widens', [LIST, on('Allow', 's3:*Object', 'cold/h*')], 'Reconciled'],
])
  test(`the Policy of a tier's user that ${title} is ${reason}`, async () => {
    const world = await withMover();
    declarePolicy(world, 'move', statements);
    await world.reconcile('move', 0);
    assert.deepEqual([reasonOf(world, 'move'), world.writes.length], [reason, reason === 'InUse' ? 0 : 1]);
  });

test("the rights of a tier's service account are kept too, until a person insists", async () => {
  const world = await withMover({ isServiceAccount: true });
  declarePolicy(world, 'move', [LIST]);
  world.apply('User', 'storage', 'mover', { policies: ['move', 'other'], disabled: true });
  await settle(world);
  assert.deepEqual([reasonOf(world, 'move'), reasonOf(world, 'mover')], ['InUse', 'InUse']);
  world.items.get('move').metadata.annotations = { 'tenantry.dev/cut-off-tier': 'COLD' };
  await world.reconcile('move', 0);
  assert.equal(reasonOf(world, 'move'), 'Reconciled');
});

for (const [name, spec] of [
  ['mover', {}],
  ['movers', { members: ['mover'] }],
])
  test(`${name} may lose a policy, but not the last that the tier needs`, async () => {
    const world = await withMover(name === 'movers' ? { policies: [], groups: [name] } : {});
    const reasons = [];
    for (const policies of [['other'], ['move'], ['spare']]) {
      world.apply(world.items.get(name).kind, 'storage', name, { ...spec, policies });
      await world.reconcile(name, 0);
      reasons.push(reasonOf(world, name));
    }
    assert.deepEqual(reasons, ['InUse', 'Reconciled', 'Reconciled']);
  });

test('of two groups that each give a tier its rights and are removed at once, one stays', async () => {
  const groups = ['one', 'two'];
  const world = await withMover({ policies: [], groups });
  for (const name of groups) world.delete(name);
  await Promise.all(groups.map((name) => world.reconcile(name, 0)));
  assert.deepEqual(
    groups.flatMap((name) => reasonOf(world, name) ?? []),
    ['InUse'],
  );
});

async function withRemoteBucket(clusterId, deletionPolicy) {
  const lost = new Simulation(seededRandom(0), { clusterId });
  const spec = { naming: 'Exact', adopt: true, connectionSecret: { name: 'cold' } };
  lost.apply('Bucket', 'storage', 'cold', spec);
  await settle(lost);
  const { AWS_ACCESS_KEY_ID: key, AWS_SECRET_ACCESS_KEY: secretKey } = lost.connectionSecrets.get('storage/cold').data;
  lost.items.set('to-cold', tierWith(key, { deletionPolicy }));
  await settle(lost);
  const rebuild = async () => {
    const next = new Simulation(seededRandom(1), { clusterId, uid: 'second', beside: lost });
    next.apply('Bucket', 'storage', 'cold', {
      ...spec,
      lifecycle: { rules: [{ id: 'all', expiration: { days: 1 } }] },
    });
    await settle(next);
    return next;
  };
  const state = () => ({
    hasKey: lost.server.admin.users.get(key)?.secretKey === secretKey,
    expires: lost.server.bucket('cold').settings.lifecycle !== undefined,
  });
  return { lost, rebuild, state };
}

for (const clusterId of ['prod', undefined])
  for (const policy of ['Retain', 'Delete'])
    test(`a cluster that is rebuilt with the id ${clusterId} spares a tier with ${policy} before its Tier is back`, async () => {
      const { rebuild, state } = await withRemoteBucket(clusterId, policy);
      const next = await rebuild();
      assert.deepEqual(state(), { hasKey: true, expires: false });

      next.items.set('to-cold', tierWith(undefined));
      await settle(next);
      assert.deepEqual(state(), { hasKey: true, expires: false });

      next.items.set('to-cold', tierWith(next.connectionSecrets.get('storage/cold').data.AWS_ACCESS_KEY_ID));
      await settle(next);
      assert.deepEqual(state(), { hasKey: false, expires: false });
    });

test('a tier that was deleted holds nothing back in a rebuilt cluster', async () => {
  const { lost, rebuild, state } = await withRemoteBucket('prod', 'Delete');
  lost.items.delete('to-cold');
  await settle(lost);
  await rebuild();
  assert.deepEqual(state(), { hasKey: false, expires: true });
});

test("a bucket's tiers are found without a look at the others", async () => {
  const other = tierWith('key', {}, 'other');
  const index = indexOver(cachesOf([tierWith('key'), other]), {});
  Object.defineProperty(other, 'status', { get: () => assert.fail('it was looked at') });
  const found = await tiersLeadingTo(new Simulation(seededRandom(0)).store, index, { buckets: ['cold'] });
  assert.deepEqual(
    found.map(({ bucket }) => bucket),
    ['cold'],
  );
});
