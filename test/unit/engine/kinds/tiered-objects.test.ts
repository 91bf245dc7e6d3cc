// Which objects a RustFS is let move, and what a Tier says of those that it fails to.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Forecast } from '../../../../offline/forecast/forecast.ts';
import { byId } from '../../../../offline/forecast/revision.ts';
import { lifecycle } from '../../../../engine/kinds/bucket/settings/lifecycle.ts';
import { RehearsedSecrets } from '../../../../offline/rehearsal/secrets.ts';
import { canonicalRules, lifecycleXml } from '../../../../s3-documents/lifecycle.ts';
import { joinMoves, markedIfUnsafe, splitMoves } from '../../../../s3-documents/smallest-objects.ts';
import { REMOTE, Simulation } from '../../../model/simulation.ts';
import { startFakeRustfs } from '../../../support/fakes/rustfs.ts';
import { secret } from '../../../support/manifests.ts';
import { seededRandom } from '../../../support/random.ts';

const transitions = [{ days: 0, storageClass: 'COLD' }];
const noncurrentVersionTransitions = [{ noncurrentDays: 1, storageClass: 'COLD' }];
const ARCHIVE = { id: 'archive', prefix: 'app/', transitions, expiration: { days: 365 } };
const LARGE = 'text '.repeat(100);

async function setUp(spec = {}) {
  const world = new Simulation(seededRandom(0));
  await world.checkStore();
  const key = secret('storage', 'cold', { accesskey: 'key', secretkey: world.remote.secrets[0] });
  world.secrets.set('cold', { ...key, metadata: { name: 'cold', uid: 'cold', resourceVersion: '1' } });
  const minio = { endpoint: REMOTE, bucket: 'cold', prefix: 'prod/' };
  world.apply('Tier', 'storage', 'cold', { name: 'COLD', type: 'minio', minio, credsSecret: { name: 'cold' } });
  const encryption = { type: 'SSE-S3' };
  world.apply('Bucket', 'storage', 'data', { naming: 'Exact', encryption, lifecycle: { rules: [ARCHIVE] }, ...spec });
  const reconcile = async (name) => {
    await world.reconcile(name, 0);
    return world.items.get(name).status;
  };
  await reconcile('cold');
  await reconcile('data');
  const { s3, endpoint } = await startFakeRustfs({ fake: world.server });
  return { world, s3, reconcile, planned: () => plannedInCluster(world, endpoint) };
}

/** The changes that `plan --cluster` shows for files that say what the cluster has. */
async function plannedInCluster({ store, items, secrets, server }, endpoint) {
  const objects = () => byId(structuredClone([store, ...items.values()]));
  const present = {
    objects: objects(),
    input: async (_namespace, _kind, name) => secrets.get(name) ?? secret('storage', 'root', server.keys),
    secrets: new RehearsedSecrets(async () => undefined),
    serversOf: () => assert.fail('there are no pools'),
  };
  const options = { endpoint, clusterId: 'prod', parallelism: 1, requestTimeout: 10_000 };
  return (await new Forecast(present, objects(), undefined, options).results()).flatMap(({ changes }) => changes);
}

test('an empty object of an encrypted bucket stays and reads back, and a larger one moves', async () => {
  const { world, s3, reconcile } = await setUp();
  const objects = { 'app/_SUCCESS': '', 'app/folder/': '', 'app/part-0': LARGE };
  for (const [key, body] of Object.entries(objects)) await s3.write(`/data/${key}`, body);
  for (const [key, body] of Object.entries(objects)) assert.equal(await s3.read(`/data/${key}`), body);
  assert.deepEqual([...world.server.bucket('data').tierOf.keys()], ['app/part-0']);

  const writes = world.writes.length;
  assert.deepEqual([(await reconcile('data')).reason, world.writes.length], ['Reconciled', writes]);
});

test('the expiry of a rule that moves objects is stored for objects of every size', () => {
  assert.deepEqual(splitMoves(canonicalRules([{ ...ARCHIVE, noncurrentVersionTransitions }])), [
    { id: 'archive', status: 'Enabled', filter: { prefix: 'app/' }, expiration: { days: 365 } },
    {
      id: 'tnt.moves.archive',
      status: 'Enabled',
      filter: { and: { prefix: 'app/', objectSizeGreaterThan: 64 } },
      transitions,
      noncurrentVersionTransitions,
    },
  ]);
});

test('every shape of rule is stored with a least size, and reads back as it was declared', () => {
  const tag = { key: 'class', value: 'cold' };
  const filters = [
    undefined,
    { prefix: 'app/' },
    { tag },
    { and: { tags: [tag, { key: 'team', value: 'a' }] } },
    ...[1, 63, 64, 4096].map((objectSizeGreaterThan) => ({ objectSizeGreaterThan })),
    { prefix: 'app/', objectSizeGreaterThan: 1, objectSizeLessThan: 1000 },
  ];
  const actions = [{ transitions }, { noncurrentVersionTransitions }, { transitions, expiration: { days: 9 } }];
  const shapes = filters.flatMap((filter) => actions.map((action) => ({ filter, ...action })));
  const declared = canonicalRules([...shapes, { status: 'Disabled', transitions }, { expiration: { days: 1 } }]);
  const stored = splitMoves(declared);
  for (const { filter, id } of stored.filter((rule) => rule.transitions ?? rule.noncurrentVersionTransitions))
    assert.ok((filter.and ?? filter).objectSizeGreaterThan >= 64, id);
  assert.deepEqual(joinMoves(stored, markedIfUnsafe), declared);
});

test('an edit by hand to either part of a stored rule shows as a difference', () => {
  const declared = canonicalRules([ARCHIVE]);
  const [rest, moves] = splitMoves(declared);
  for (const edited of [
    [rest, { ...moves, filter: rest.filter }],
    [rest, { ...moves, status: 'Disabled' }],
    [{ ...rest, filter: undefined }, moves],
    [{ ...rest, transitions }, moves],
    [rest],
    [moves],
  ])
    assert.notDeepEqual(joinMoves(edited, markedIfUnsafe), declared);
});

test('a rule that an earlier release wrote is corrected, as a change that a plan names and not as drift', async () => {
  const { world, s3, reconcile, planned } = await setUp();
  assert.deepEqual(await planned(), []);
  world.server.bucket('data').settings.lifecycle = lifecycleXml(canonicalRules([ARCHIVE]));
  await s3.write('/data/app/before', '');
  assert.equal(await s3.status('GET', '/data/app/before'), 500);
  const found = await world.session.backend.settings.lifecycle.read('data');
  assert.deepEqual(lifecycle.toSpec(found), { lifecycle: { rules: canonicalRules([ARCHIVE]) } });

  const [change, ...others] = await planned();
  assert.deepEqual([change.field, others], ['lifecycle[archive].movesEmptyObjects', []]);
  assert.match(change.risk, /up to 64 bytes no longer move/);
  assert.equal((await reconcile('data')).reason, 'Reconciled');
  assert.equal(world.events.at(-1).reason, 'Changed');
  await s3.write('/data/app/after', '');
  assert.equal(await s3.read('/data/app/after'), '');
});

test('rules that were exported from the server can be declared as they are', async () => {
  const { reconcile } = await setUp({ lifecycle: { rules: splitMoves(canonicalRules([ARCHIVE])) } });
  assert.equal((await reconcile('data')).reason, 'Reconciled');
});

test('a rule that RustFS cannot follow is refused before it is sent', async () => {
  for (const [rule, expected] of [
    [{ id: 'tiny', filter: { objectSizeLessThan: 10 }, transitions }, /rule tiny: .*raise objectSizeLessThan/],
    [{ transitions: [...transitions, { days: 9, storageClass: 'COLD' }] }, /several transitions in one rule/],
    [{ id: 'a'.repeat(250), transitions }, /id is 5 characters too long/],
  ]) {
    const { reconcile } = await setUp({ lifecycle: { rules: [rule] } });
    assert.match((await reconcile('data')).message, expected);
  }
});

const transitioningOf = ({ phase, conditions }) => {
  const { status, reason } = conditions.find(({ type }) => type === 'Transitioning');
  return `${phase} ${status} ${reason}`;
};

for (const [spec, headers, cause] of [
  [{ objectLock: true }, { 'x-amz-object-lock-legal-hold': 'ON' }, /Bucket data has object lock/],
  [{}, { expires: 'Wed, 21 Oct 2037 07:28:00 GMT' }, /an Expires header/],
]) {
  test(`an object with ${Object.keys(headers)} that does not move shows in the Tier for 6 hours`, async (t) => {
    t.mock.timers.enable({ apis: ['Date'], now: Date.now() });
    const { s3, reconcile } = await setUp(spec);
    assert.equal(transitioningOf(await reconcile('cold')), 'Ready True Reconciled');
    await s3.must('PUT', '/data/app/stuck', LARGE, headers);
    const failing = await reconcile('cold');
    assert.equal(transitioningOf(failing), 'Ready False TransitionsFailing');
    assert.match(failing.message, cause);
    t.mock.timers.tick(5 * 3_600_000);
    assert.deepEqual(await reconcile('cold'), failing);
    t.mock.timers.tick(3_600_000);
    assert.equal(transitioningOf(await reconcile('cold')), 'Ready True Reconciled');
  });
}

test('counts that were seen before are no new failures, and a new proof or an outage starts afresh', async () => {
  const { world, reconcile } = await setUp();
  const { admin } = world.server;
  const afterCount = async (count) => {
    admin.failedTransitions = count;
    return (await reconcile('cold')).reason;
  };
  assert.deepEqual([await afterCount(3), await afterCount(5)], ['TransitionsFailing', 'TransitionsFailing']);
  world.items.get('cold').metadata.annotations = { 'tenantry.dev/prove': 'mended' };
  for (const count of [5, 3, 0, 5]) assert.equal(await afterCount(count), 'Reconciled');

  admin.remotes.clear();
  assert.equal(await afterCount(8), 'RemoteUnusable');
  admin.remotes.set(REMOTE, world.remote);
  assert.deepEqual([await afterCount(9), await afterCount(10)], ['Reconciled', 'TransitionsFailing']);
});
