import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Attempts } from '../../../../engine/loop/attempts.ts';
import { beyondPermission } from '../../../../engine/kinds/bucket/permission.ts';
import { planBucket } from '../../../../engine/kinds/bucket/plan.ts';
import { SETTINGS } from '../../../../engine/kinds/bucket/settings/all.ts';
import { anonymousPolicy } from '../../../../s3-documents/anonymous.ts';
import { canonicalRules } from '../../../../s3-documents/lifecycle.ts';
import { resource } from '../../../support/manifests.ts';

const PUBLIC = anonymousPolicy('Public', 'data');
const expiry = (days) => canonicalRules([{ id: 'old', expiration: { days } }]);

/** `declared` and `actual` are by setting. Resolves a plan to its writes in order, and then its obstacle. */
function plan({ declared = {}, actual = {}, managed, desired, observed }) {
  const status = { owned: true, bucketId: 'data', managed, ...observed?.known };
  const settings = new Map(Object.entries(declared).map(([name, value]) => [name, { value }]));
  const readings = SETTINGS.filter(({ name }) => name in declared || name in actual).map((setting) => ({
    setting,
    actual: actual[setting.name],
  }));
  const result = planBucket(
    { name: 'data', mark: 'mark', permission: 'own', settings, ...desired },
    {
      ...{ name: 'data', bucket: { id: 'data', names: ['data'], marks: ['mark'] }, isOurs: true, at: new Date() },
      ...{ settings: readings, ...observed, known: status },
    },
    status,
  );
  const writes = new Attempts(1).choose(result).actions.map(({ verb, id, label = id }) => `${verb} ${label}`);
  return [...writes, ...(result.obstacle ? [result.obstacle.reason] : [])];
}

const foreign = {
  isOurs: false,
  bucket: { id: 'data', names: ['data'], marks: [] },
  known: { owned: undefined, bucketId: undefined },
};

const CASES = {
  'a bucket that matches needs nothing': [{ declared: { quota: 5 }, actual: { quota: 5 } }, []],
  'a missing bucket is made and marked before its settings': [
    { declared: { quota: 5 }, observed: { bucket: undefined, isOurs: undefined } },
    ['create bucket', 'create owner mark', 'create quota'],
  ],
  'omitted is unmanaged': [{ actual: { policy: PUBLIC, lifecycle: expiry(7) } }, []],
  'removed is undone': [{ actual: { quota: 5 }, managed: ['quota'] }, ['delete quota']],
  'what spares objects or closes access goes first': [
    {
      declared: { quota: 5, lifecycle: expiry(365) },
      actual: { lifecycle: expiry(7) },
      observed: { connection: { desired: {}, keys: { others: [{ accessKeyId: 'old' }] } } },
    },
    ['update lifecycle', 'delete key old', 'create quota'],
  ],
  'what a permission forbids is closed, though nothing remembers it': [
    { actual: { policy: PUBLIC }, desired: { permission: 'shared' } },
    ['delete anonymous'],
  ],
  'a refused spec only takes away': [
    {
      declared: { quota: 5, policy: 'Private' },
      actual: { policy: PUBLIC, quota: 5 },
      desired: { only: 'the permission and the spec' },
    },
    ['delete anonymous'],
  ],
  "someone else's bucket that differs is left alone": [
    { declared: { quota: 5 }, observed: foreign },
    ['AlreadyExists'],
  ],
  'with adopt it is marked, and then changed': [
    { declared: { quota: 5 }, desired: { adopt: true }, observed: foreign },
    ['create owner mark', 'create quota'],
  ],
  'object lock cannot be turned on, which holds back nothing else': [
    { declared: { quota: 5 }, desired: { objectLock: true }, observed: { objectLock: false } },
    ['create quota', 'Immutable'],
  ],
};

for (const [title, [given, expected]] of Object.entries(CASES))
  test(title, () => assert.deepEqual(plan(given), expected));

test('a field that no setting opens is closed to other namespaces', () => {
  const bucket = (spec) => resource('Bucket', 'team', 'data', { name: 'data', storeRef: { name: 'prod' }, ...spec });
  assert.equal(beyondPermission(bucket({ quota: { size: 5 } }), 'shared'), undefined);
  assert.deepEqual(beyondPermission(bucket({ addedLater: true }), 'shared').details.path, ['spec', 'addedLater']);
});
