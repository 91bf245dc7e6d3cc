import assert from 'node:assert/strict';
import { test } from 'node:test';
import { demandSameAccount } from '../../../engine/store/account.ts';

const ENDPOINT = 'https://s3.example.com';
const serverId = `at ${ENDPOINT}`;
const STORE = { status: { account: 'first', serverId } };
const WITH_KEY = [{ status: { serverId, keys: [{ accessKeyId: 'KEY' }] } }];

function reasonFor(account, listed, items, endpoint = ENDPOINT) {
  const backend = { endpoint, account: async () => account, generatedKeys: async () => new Map([['ring', listed]]) };
  return demandSameAccount(STORE, backend, () => items).catch(({ reason }) => reason);
}

test("another account's root key is refused only while it would leave keys out of reach", async () => {
  assert.equal(await reasonFor('second', [], WITH_KEY), 'ServerChanged');
  assert.equal(await reasonFor('first', [], WITH_KEY), undefined);
  assert.equal(await reasonFor('second', ['KEY'], WITH_KEY), undefined);
  assert.equal(await reasonFor('second', [], []), undefined);
  assert.equal(await reasonFor('second', [], WITH_KEY, 'https://other.example.com'), undefined);
});
