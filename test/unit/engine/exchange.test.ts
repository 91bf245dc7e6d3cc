import assert from 'node:assert/strict';
import { test } from 'node:test';
import { planExchange } from '../../../engine/keys/short-lived/exchange.ts';
import { planKeys } from '../../../engine/keys/plan.ts';
import { BACKING_ENTRY, backingIn } from '../../../schemas/keys/sts.ts';

test('a key that expires while it is being read goes quietly, and one that someone disabled does not', () => {
  const at = new Date('2026-01-01T00:00:00Z');
  const sts = { endpoint: 'http://sts.test', namespace: 'keys', sessionSeconds: 3600 };
  const exchange = { namespace: 'team', name: 'app', keyring: 'ring', serviceAccounts: [], sts, usesExpiry: true };
  const endingOf = (leftMs) => {
    const expiresAt = new Date(at.getTime() + leftMs).toISOString();
    const key = { accessKeyId: 'GK1', isBacking: true, backing: {}, expiresAt, found: { enabled: false, grants: [] } };
    const observed = { others: [key], at, mostKeys: 32, server: { endpoint: 'http://s3.test' } };
    const { actions } = planExchange({ owner: { name: 'ring' }, grants: [] }, exchange, { name: 'app' }, observed, {});
    return actions.find(({ verb }) => verb === 'delete');
  };
  assert.deepEqual([endingOf(100).category, endingOf(3_600_000).revokes], ['recurring', 'key GK1']);
});

test('keys for the server before a move end with a grant or with disabled, though the spec cannot be applied', async () => {
  const grants = [{ bucket: 'data', access: 'Read' }];
  const content = { server: { keys: [] }, earlier: { grants } };
  const writtenFor = async (desired) => {
    const observed = { others: [], at: new Date(), backing: { name: 'backing', content } };
    const written = [];
    const connectionSecrets = { write: async (_name, data) => written.push(JSON.parse(Object.values(data)[0])) };
    for (const action of planKeys({ owner: { name: 'ring' }, onlyNarrows: true, ...desired }, observed, {}).actions)
      await action.run({ connectionSecrets });
    return written;
  };
  const ended = [{ server: content.server }];
  assert.deepEqual(
    [await writtenFor({ grants }), await writtenFor({ grants: [] }), await writtenFor({ grants, disabled: true })],
    [[], ended, ended],
  );
});

const LOCKING = { bucket: 'data', access: 'ReadWrite', prefix: 'a: b, c/', keepVersions: true };
const lockingUntil = (until) => ({ ...LOCKING, lock: { governanceOnly: true, until } });

function endsEarlierServer(stored, grants) {
  const earlier = { keys: [], serviceAccounts: [], grants: stored };
  const content = backingIn({
    [BACKING_ENTRY]: JSON.stringify({ serviceAccounts: [], server: { keys: [] }, earlier }),
  });
  const observed = { others: [], at: new Date(), backing: { name: 'backing', content } };
  return planKeys({ owner: { name: 'ring' }, onlyNarrows: true, grants }, observed, {}).actions.length > 0;
}

for (const [format, stored] of Object.entries({
  'as grants': [lockingUntil('2026-01-08T12:00:00Z'), { bucket: '*', access: 'Read' }],
  'as the text of format 3': [
    'all buckets: Read',
    'data/a: b, c/: ReadWrite, keepVersions, lockObjects as Governance until 2026-01-08T12:00:00Z',
  ],
}))
  test(`keys for the server before a move outlast a lock's latest date moving on, when stored ${format}`, () => {
    const all = { bucket: '*', access: 'Read' };
    const later = { ...lockingUntil('2026-01-09T00:00:00Z'), bucketId: 'on the new server' };
    const cases = {
      'a later date': [later, all],
      'an earlier date': [lockingUntil('2026-01-02T00:00:00Z'), all],
      'no lock': [LOCKING, all],
      'a longer prefix': [{ ...later, prefix: 'a: b, c/d' }, all],
      'one bucket': [later],
    };
    const ending = Object.keys(cases).filter((name) => endsEarlierServer(stored, cases[name]));
    assert.deepEqual(ending, ['an earlier date', 'no lock', 'a longer prefix', 'one bucket']);
  });
