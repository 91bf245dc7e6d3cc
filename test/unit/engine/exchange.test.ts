import assert from 'node:assert/strict';
import { test } from 'node:test';
import { planExchange } from '../../../engine/keys/short-lived/exchange.ts';
import { shown } from '../../../engine/keys/actions.ts';
import { planKeys } from '../../../engine/keys/plan.ts';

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

test('keys for the server before a move end with a grant or with disabled, though the spec cannot be applied', async () => {
  const grants = [{ bucket: 'data', access: 'Read' }];
  const content = { server: { keys: [] }, earlier: { grants: shown(grants) } };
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
