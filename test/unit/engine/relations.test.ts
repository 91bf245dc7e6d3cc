import assert from 'node:assert/strict';
import { test } from 'node:test';
import { reconcilerOf } from '../../../engine/kinds/reconcilers.ts';
import { handlesOf, kindsThatUse, referencesOf } from '../../../engine/relations/order.ts';
import { Relations } from '../../../engine/relations/relations.ts';
import { resource } from '../../support/manifests.ts';

function item(kind, name, spec = {}, { status, ...metadata } = {}) {
  const object = resource(kind, 'ns', name, { name: 'shared', storeRef: { name: 'prod' }, ...spec });
  Object.assign(object.metadata, { generation: 1, creationTimestamp: '2030', ...metadata });
  return { ...object, status: status && { observedGeneration: 1, ...status } };
}

function relationsOf(items, followers = []) {
  const woken = [];
  const index = {
    following: () => followers,
    store: () => undefined,
    claiming: (kind, name) =>
      items.filter((other) => other.kind === kind && reconcilerOf(other).ownership.namesOf(other).includes(name)),
  };
  const relations = new Relations(index, ({ metadata }) => woken.push(metadata.name));
  const claim = (claimant) =>
    new Promise((resolve) =>
      relations
        .withClaim(claimant, { name: 'shared' }, async (earlier) => resolve(earlier?.metadata.name ?? 'free'))
        .catch(({ reason }) => resolve(reason)),
    );
  return { relations, woken, claims: () => Promise.all(items.map(claim)), claim };
}

test('a name goes to whoever has it, else to the older resource, and only on one store', async () => {
  const [older, newer] = [item('Policy', 'older', {}, { creationTimestamp: '2020' }), item('Policy', 'newer')];
  const elsewhere = item('Policy', 'elsewhere', { storeRef: { name: 'other' } });
  assert.deepEqual(await relationsOf([older, newer, elsewhere]).claims(), ['free', 'NameConflict', 'free']);
  assert.deepEqual(await relationsOf([older, { ...newer, status: { owned: true } }]).claims(), [
    'NameConflict',
    'free',
  ]);
});

test('the loser of a name is woken when the winner goes', async () => {
  const [winner, loser] = [item('Policy', 'a'), item('Policy', 'b')];
  const { relations, woken, claims } = relationsOf([winner, loser]);
  await claims();
  relations.changed(winner, undefined);
  assert.deepEqual(woken, ['b']);
});

test("a Bucket's keys are woken by a change in its status, but not by its size", () => {
  const bucket = (status) => item('Bucket', 'data', {}, { status: { bucketId: 'one', ...status } });
  const { relations, woken } = relationsOf([], [item('AccessKey', 'key')]);
  relations.changed(bucket(), bucket({ usage: { bytes: 1 } }));
  assert.deepEqual(woken, []);
  relations.changed(bucket(), bucket({ bucketId: 'other' }));
  assert.ok(woken.includes('key'));
});

test('a deleted resource hands its name on, and waits until its successor has it', async () => {
  const leaving = item('Policy', 'leaving', {}, { deletionTimestamp: 'now', status: { owned: true } });
  const successor = item('Policy', 'successor');
  const { relations, claim } = relationsOf([leaving, successor]);
  assert.deepEqual(
    [await claim(successor), (await relations.successorOf(leaving, 'shared')).hasIt],
    ['leaving', false],
  );
  successor.status = { owned: true };
  assert.equal((await relations.successorOf(leaving, 'shared')).hasIt, true);
});

test('a tier is usable while it is registered and not disproved, whatever its phase', () => {
  const bucket = item('Bucket', 'logs');
  const stateOf = (status) =>
    relationsOf([item('Tier', 'cold', {}, { status })]).relations.declared(bucket, 'Tier', 'shared');
  assert.deepEqual(
    [
      stateOf(undefined),
      stateOf({ phase: 'Failed', registered: true, proof: { result: 'Moved' } }),
      stateOf({ phase: 'Failed', registered: true, proof: { result: 'NotMoved' } }),
      stateOf({ phase: 'Ready', registered: true, observedGeneration: 0 }),
      relationsOf([]).relations.declared(bucket, 'Tier', 'shared'),
    ],
    ['Pending', 'Ready', 'Failed', 'Pending', undefined],
  );
});

test('what waits is woken once, by a change in what it waits for and by no other', () => {
  const [tier, bucket] = [item('Tier', 'cold', {}, { status: { phase: 'Pending' } }), item('Bucket', 'logs')];
  const { relations, woken } = relationsOf([tier]);
  relations.declared(bucket, 'Tier', 'shared');
  relations.changed(tier, { ...tier, status: { ...tier.status, message: 'still trying' } });
  assert.deepEqual(woken, []);
  for (let times = 0; times < 2; times++)
    relations.changed(tier, { ...tier, status: { ...tier.status, registered: true } });
  assert.deepEqual(woken, ['logs']);
});

test('order and use come from what each kind says it refers to', () => {
  const all = [item('Policy', 'a', { name: 'a' }), item('Policy', 'b', { name: 'b' }), item('Tier', 'cold')];
  const needs = (user) =>
    all
      .filter((other) => handlesOf(other).some((handle) => referencesOf(user).includes(handle)))
      .map(({ metadata }) => metadata.name);
  const users = [item('User', 'u', { policies: ['b'] }), item('Bucket', 'x', { lifecycle: {} }), item('Bucket', 'y')];
  assert.deepEqual(users.map(needs), [['b'], ['cold'], []]);
  assert.deepEqual(['Policy', 'Tier', 'Bucket'].map(kindsThatUse), [
    ['User', 'Group', 'IdentityProvider'],
    ['Bucket'],
    ['AccessKey'],
  ]);
});

test('a waiter that was deleted or edited is forgotten', () => {
  const tier = item('Tier', 'tier', { name: 'COLD' }, { status: { phase: 'Ready' } });
  const [gone, edited, waiting] = ['gone', 'edited', 'waiting'].map((name) => item('Bucket', name));
  const { relations, woken } = relationsOf([]);
  for (const waiter of [gone, edited, waiting]) relations.declared(waiter, 'Tier', 'COLD');
  relations.changed(gone, undefined);
  relations.changed(edited, { ...edited, metadata: { ...edited.metadata, generation: 2 } });
  relations.changed(undefined, tier);
  assert.deepEqual(woken, ['waiting']);
});
