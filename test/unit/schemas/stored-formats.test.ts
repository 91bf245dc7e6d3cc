import assert from 'node:assert/strict';
import { test } from 'node:test';
import { itemResourceName } from '../../../schemas/kinds/items.ts';
import { bucketKeyName } from '../../../backends/contract/keyring.ts';
import { ownerMark, suffixedName } from '../../../engine/kinds/bucket/naming.ts';
import { isClusterId } from '../../../schemas/values/cluster-id.ts';

// The digests come from sha256sum. A change to any of these strands users' data.

test('the suffix is the first 8 bytes of the SHA-256 of the uid', () => {
  assert.equal(suffixedName('backups', '6f1c2a9e-0b7d-4c55-9a31-5d2e8f4b7c10'), 'backups-beaefce5f5a5af8e');
  assert.equal(suffixedName('a'.repeat(46), 'uid').length, 63);
});

test('the owner mark covers namespace, name and cluster id, unambiguously', () => {
  assert.equal(ownerMark('team1', 'backups', 'prod'), 'tnt.o.fa2dc2faabc740da4792f47814a2f086.prod');
  assert.notEqual(ownerMark('ab', 'c', 'prod'), ownerMark('a', 'bc', 'prod'));
  assert.equal(ownerMark('team1', 'backups', 'x'.repeat(24)).length, 63);
  assert.deepEqual(['prod-1', 'x'.repeat(24), 'x'.repeat(25), 'Prod', 'a.b', '-a', ''].map(isClusterId), [
    true,
    true,
    false,
    false,
    false,
    false,
    false,
  ]);
});

test("a Tenant's children and a bucket's key have fixed names", () => {
  assert.equal(itemResourceName('prod', 'Bucket', 'my.logs'), 'prod.my.logs');
  assert.equal(itemResourceName('prod', 'Tier', 'COLD'), 'prod.cold');
  assert.equal(itemResourceName('prod', 'Policy', 'App_RW'), 'prod.app-rw-064f479276');
  assert.equal(bucketKeyName('logs'), 'tnt.k.98f38f12db221a8cf8ca7aadfdcd759b');
});
