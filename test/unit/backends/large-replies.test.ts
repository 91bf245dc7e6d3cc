import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ApiClient } from '../../../backends/http/api-client.ts';
import { decodeXml } from '../../../backends/http/decoding.ts';
import { httpTransport } from '../../../backends/http/transport.ts';
import { badStore, longListing, storeOfErrorPages } from '../../support/samples/bad-stores.ts';
import { backendFor } from '../../support/programs/servers.ts';

const LIST = { operation: 'list', method: 'GET', path: [], isList: true };
const clientOf = (url, transport = httpTransport(60_000), onCall = undefined) =>
  new ApiClient(url, { transport, onCall, rootKeys: async () => ({ secretKey: 'none' }) }, [], (request) => request);

test('only the start of an error page is read, and its status still counts', async () => {
  const store = await storeOfErrorPages();
  const request = { origin: store.url, method: 'GET', path: '/victim-1', headers: {}, maxReplyBytes: 2 ** 21 };
  assert.equal((await httpTransport(60_000)(request)).body.length, 32 * 1024);
  await assert.rejects(backendFor(store).buckets.findByName('victim-1'), { reason: 'ServerUnavailable' });
});

test('other work goes on while a long document is read, and no character is cut between its slices', async () => {
  let turns = 0;
  const timer = setInterval(() => turns++, 1);
  const text = 'é😀'.repeat(200_000);
  assert.deepEqual(await decodeXml(Buffer.from(`<a><b>${text}</b></a>`), ['a']).finally(() => clearInterval(timer)), {
    b: text,
  });
  assert.ok(turns > 10, `${turns}`);
});

test('many who need the list of buckets share one', async () => {
  const store = await badStore(/^GET \/$/, 200, 'application/xml', longListing(1e5));
  const { buckets } = backendFor(store);
  const lists = await Promise.all(Array.from({ length: 16 }, () => buckets.list()));
  assert.deepEqual([lists[15].at(0), store.lines().length], ['other-1000000', 1]);
});

test('a server has one long list in memory at a time', async () => {
  const store = await badStore(/./, 200, 'application/json', JSON.stringify({ text: 'x'.repeat(3e6) }));
  const send = httpTransport(60_000);
  let [open, most] = [0, 0];
  const client = clientOf(store.url, (request) => {
    if (request.maxReplyBytes > 3e6) most = Math.max(most, ++open);
    return send(request);
  });
  const lengths = await Promise.all([1, 2, 3].map(() => client.read(LIST, (body) => (open--, body.length))));
  assert.deepEqual([lengths, most], [[3e6 + 11, 3e6 + 11, 3e6 + 11], 1]);
});

test('a list that turns out long counts as no failure, and is asked for once from then on', async () => {
  const store = await badStore(/./, 200, 'application/json', JSON.stringify({ text: 'x'.repeat(3e6) }));
  const results = [];
  const client = clientOf(store.url, undefined, (_operation, result) => results.push(result));
  await client.json(LIST);
  await client.json(LIST);
  await assert.rejects(client.json({ ...LIST, operation: 'read', isList: false }), { reason: 'LimitExceeded' });
  assert.deepEqual(results, ['ok', 'ok', 'ok', 'permanent']);
});

test('a reply that would grow past memory when parsed is refused by name', async () => {
  const store = await badStore(/./, 200, 'application/json', `[${'{},'.repeat(2e6)}{}]`);
  await assert.rejects(clientOf(store.url).json(LIST, Array.isArray), {
    reason: 'LimitExceeded',
    message: /2,000,000 values/,
  });
});

test('control characters, which XML forbids and servers send, do not spoil a reply', async () => {
  assert.deepEqual(await decodeXml(Buffer.from('<a><b>x\x01y</b><c>&#x1;</c></a>'), ['a']), {
    b: 'x\x01y',
    c: '&#x1;',
  });
});
