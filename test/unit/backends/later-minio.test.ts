// Releases that cannot be installed here, as their source has them: a stub answers in the server's place.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { withProtections } from '../../../engine/keys/protections.ts';
import { decodeWords } from '../../../s3-documents/encoded-words.ts';
import { backendFor } from '../../support/programs/servers.ts';
import { RISKS } from '../../../schemas/kinds/object-store/risks.ts';

const reply = (body = '', status = 200) => ({ status, headers: {}, body: Buffer.from(body) });
const refusal = (code) => reply(`<Error><Code>${code}</Code></Error>`, 404);

function minioOf(day, answer) {
  const info = { deploymentID: 'id', servers: [{ version: `${day}T00:00:00Z` }] };
  const transport = async (request) => (request.path.endsWith('/info') ? reply(JSON.stringify(info)) : answer(request));
  const external = { backend: 'minio', endpoint: 'http://minio.invalid' };
  return backendFor({ external, keys: { accesskey: 'root', secretkey: 'secret-key' }, transport });
}

test('metadata is the same in either encoding of RFC 2047', () => {
  for (const encoded of ['=?UTF-8?q?caf=C3=A9_cr?= =?UTF-8?q?=C3=A8me?=', '=?UTF-8?B?Y2Fmw6kgY3LDqG1l?='])
    assert.equal(decodeWords(encoded), 'café crème');
});

test('the first heartbeat is written on the release that refuses If-None-Match for a missing object', async () => {
  const written = [];
  const { records } = minioOf('2025-09-06', ({ path, headers, body }) => {
    if (headers['If-None-Match'] ?? headers['If-Match']) return refusal('NoSuchKey');
    if (path.endsWith('record.json')) written.push(body);
    return reply();
  });
  await records.write('tnt.h.prod', 'first', undefined);
  await assert.rejects(records.write('tnt.h.prod', 'second', { version: 'gone' }), { severity: 'stale' });
  assert.deepEqual(written, ['first']);
});

test("a fork's CORS rules are named, and MinIO's own releases are not asked for any", async () => {
  const rules = '<CORSConfiguration><CORSRule><AllowedOrigin>*</AllowedOrigin></CORSRule></CORSConfiguration>';
  const extrasOn = (day) => minioOf(day, () => reply(rules)).settings.policy.extrasOf('data');
  assert.deepEqual([await extrasOn('2026-06-01'), await extrasOn('2025-10-15')], [['its CORS rules'], []]);
});

test('a key may not change its own secret on the fork, and its earlier policy is only outdated', async () => {
  const name = `tnt.a.${'0'.repeat(32)}`;
  let policy;
  const answer = ({ path, body }) => {
    if (path.includes('add-canned-policy')) policy = body;
    if (path.includes('user-info')) return reply(JSON.stringify({ status: 'enabled', policyName: name }));
    return reply(path.includes('info-canned-policy') ? policy : '');
  };
  const stateOn = async (backend) => {
    const { hasOtherRights, isOutdated = false } = await backend.keyring({ name }).read(name);
    return { hasOtherRights, isOutdated };
  };
  await minioOf('2025-10-15', answer).keyring({ name }).grant(name, []);
  assert.doesNotMatch(policy, /ChangeMyPassword/);
  const fork = minioOf('2026-09-16', answer);
  await fork.versions();
  assert.deepEqual(await stateOn(fork), { hasOtherRights: false, isOutdated: true });
  await fork.keyring({ name }).grant(name, []);
  assert.match(policy, /admin:ChangeMyPassword/);
  assert.deepEqual(await stateOn(minioOf('2026-09-16', answer)), { hasOtherRights: false, isOutdated: false });
});

test('lockObjects under maxRetentionDays is refused on the releases where such a key cannot extend a lock', async () => {
  const locked = '<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled></ObjectLockConfiguration>';
  const refusalOn = async (day) => {
    const backend = minioOf(day, () => reply(locked));
    const context = {
      backend,
      permission: 'shared',
      store: { spec: { sharing: { limits: { maxRetentionDays: 30 } }, acceptRisks: Object.keys(RISKS) } },
    };
    const grant = { bucket: 'data', bucketId: 'data', access: 'ReadWrite' };
    return (await withProtections(grant, { lockObjects: true }, context)).obstacle?.reason;
  };
  assert.deepEqual(await Promise.all(['2025-02-07', '2025-02-28', '2025-04-03'].map(refusalOn)), [
    undefined,
    'Unsupported',
    undefined,
  ]);
});
