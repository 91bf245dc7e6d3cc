import assert from 'node:assert/strict';
import { test } from 'node:test';
import { asRustfsNeeds } from '../../../backends/rustfs/lifecycle.ts';
import { canonicalRules } from '../../../s3-documents/lifecycle.ts';

const EXPIRY = { id: 'old', expiration: { days: 1 } };

for (const [what, rules, storedIds] of [
  ['no rule', undefined, ['tnt.idle']],
  ['only a disabled rule', [{ ...EXPIRY, status: 'Disabled' }], ['old', 'tnt.idle']],
  [
    'only a rule for uploads',
    [{ id: 'uploads', abortIncompleteMultipartUpload: { daysAfterInitiation: 1 } }],
    ['uploads', 'tnt.idle'],
  ],
  ['an expiry', [EXPIRY], ['old']],
]) {
  test(`RustFS is never left with its last rules in force: ${what}`, async () => {
    let stored;
    const lifecycle = asRustfsNeeds({
      read: async () => stored,
      write: async (_bucket, value) => void (stored = value),
    });
    const written = rules && canonicalRules(rules);
    await lifecycle.write('data', written);
    assert.deepEqual([stored.map(({ id }) => id), await lifecycle.read('data')], [storedIds, written]);
  });
}
