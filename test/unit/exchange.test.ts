import assert from 'node:assert/strict';
import { test } from 'node:test';
import { planExchange } from '../../engine/keys/exchange.ts';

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
  assert.deepEqual([endingOf(100).isQuiet, endingOf(3_600_000).revokes], [true, 'key GK1']);
});
