import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SERVER_KINDS } from '../../../backends/connect.ts';
import { serverErrorIn } from '../../../backends/http/decoding.ts';
import { recordings } from '../../backends/recordings.ts';
import { assertUnderstood, prepareRefusals, refusalsFor } from '../../backends/refusals.ts';
import { FakeRustfs, startFakeRustfs } from '../../support/fakes/rustfs.ts';
import { newKeys } from '../../support/manifests.ts';
import { backendFor } from '../../support/programs/servers.ts';

const ENDPOINT = 'http://remote.test:9000';
const externalOf = (backend) => ({ backend, endpoint: ENDPOINT, adminEndpoint: ENDPOINT });
const backendOn = (kind, transport, keys = newKeys()) => backendFor({ external: externalOf(kind), keys, transport });

function replaying(replies) {
  const left = [...replies];
  return async ({ method, path }) => {
    const { to, status, body } = left.shift() ?? {};
    assert.equal(`${method} ${path.split('?')[0]}`, to, 'the calls have changed: record the replies again');
    return { status, headers: {}, body: Buffer.from(body) };
  };
}

for (const { kind, release, replies } of recordings()) {
  test(`what ${kind} ${release} was heard to answer is understood`, async (t) => {
    const remote = { type: kind, endpoint: ENDPOINT, keys: { accessKey: 'id', secretKey: 'secret' } };
    for (const name of refusalsFor(backendOn(kind)))
      await t.test(name, () => assertUnderstood(name, backendOn(kind, replaying(replies[name])), remote, release));
  });
}

test('the oldest and the newest release that is said to be tested have recordings', () => {
  const recorded = recordings().map(({ kind, release }) => `${kind} ${release}`);
  for (const [kind, { capabilities }] of Object.entries(SERVER_KINDS).filter(([name]) => name !== 's3'))
    for (const end of ['oldest', 'newest'])
      assert.ok(recorded.includes(`${kind} ${capabilities.releases[end]}`), `${end} ${kind}`);
});

test('the fake RustFS refuses in the words of the newest real one', async (t) => {
  const { newest } = SERVER_KINDS.rustfs.capabilities.releases;
  const { replies } = recordings().find(({ kind, release }) => kind === 'rustfs' && release === newest);
  const gistOf = async ({ status, body }) => ({ status, message: '', ...(await serverErrorIn(Buffer.from(body))) });
  const [fake, other] = [new FakeRustfs(), await startFakeRustfs()];
  fake.admin.remotes.set(ENDPOINT, { secrets: [other.keys.secretkey], buckets: other.buckets });
  let last;
  const backend = backendOn('rustfs', async (request) => (last = fake.handle(request)), fake.keys);
  const remote = await prepareRefusals(backend, other, ENDPOINT);
  for (const name of refusalsFor(backend)) {
    await t.test(name, async () => {
      await assertUnderstood(name, backend, remote);
      const [ours, real] = [await gistOf(last), await gistOf(replies[name].at(-1))];
      // The fake leaves out a message that only says its code again.
      assert.deepEqual({ ...ours, message: ours.message || real.message }, real);
    });
  }
});
