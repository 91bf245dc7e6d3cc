// What fuzzing found: each of these once ended in a TypeError.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { rightsIn } from '../../../backends/s3/key-policy.ts';
import { connect } from '../../../backends/connect.ts';
import { seal, unseal } from '../../../backends/minio/sealing.ts';
import { readManifests } from '../../../offline/manifests/manifests.ts';
import { anonymousLevelOf, anonymousPolicy } from '../../../s3-documents/anonymous.ts';
import { tempFile } from '../../support/processes.ts';

function answering(backend, body) {
  const transport = async () => ({
    status: 200,
    headers: {},
    body: Buffer.from(typeof body === 'string' ? body : JSON.stringify(body)),
  });
  const address = { backend, endpoint: 'http://server', adminEndpoint: 'http://server' };
  return connect(address, { transport, rootKeys: async () => ({ accessKey: 'root', secretKey: 'secret' }) });
}

test('a reply of the wrong shape is an unexpected reply', async () => {
  const bucket = { id: 'a', globalAliases: [], keys: [], quotas: {} };
  const listing =
    '<ListBucketResult><EncodingType>url</EncodingType><Contents><Key>%</Key></Contents></ListBucketResult>';
  const cases = [
    ['garage', { ...bucket, globalAliases: [1] }, ({ buckets }) => buckets.findByName('a')],
    ['garage', { ...bucket, keys: [{ accessKeyId: 'a', name: 'a' }] }, ({ settings }) => settings.lifecycle.read('a')],
    ['garage', { secretAccessKey: 'a' }, (backend) => backend.keyring({ name: 'a' }).read('a')],
    ['garage', [null], (backend) => backend.exportKeys()],
    ['rustfs', { a: { status: 'enabled', policyName: {} } }, ({ identities }) => identities.listUsers()],
    ['rustfs', { status: 'enabled', members: -1 }, ({ groups }) => groups.read('a')],
    ['minio', 'PK, and no more', (backend) => backend.exportKeys()],
    ['minio', 'too short to be sealed', ({ identities }) => identities.listUsers()],
    ['minio', listing, async (backend) => (await backend.objectsOf('a')).list().next()],
  ];
  for (const [backend, body, call] of cases)
    await assert.rejects(call(answering(backend, body)), { reason: 'UnexpectedReply' }, JSON.stringify(body));
});

test('a sealed reply that is cut short is never taken for the whole', async () => {
  const sealed = await seal('password', Buffer.alloc(20_000));
  for (const length of [41, 50, 41 + 16_400, 41 + 16_405])
    await assert.rejects(unseal('password', sealed.subarray(0, length)), { reason: 'UnexpectedReply' });
});

test('a policy with odd statements, or a field named toString, only differs', () => {
  const { Statement, ...rest } = anonymousPolicy('Public', 'a');
  assert.equal(
    anonymousLevelOf({ ...rest, Statement: Statement.map((one) => ({ ...one, Principal: { toString: 1 } })) }, 'a'),
    undefined,
  );
  for (const odd of [[null], { toString: 1 }])
    assert.equal(rightsIn({ Statement: odd }, { mostBytes: 4096 }).hasOtherRights, true);
});

test('a map where a name belongs is a mistake with a line', async () => {
  const tenant =
    'apiVersion: tenantry.dev/v1alpha1\nkind: Tenant\nmetadata: { name: a }\nspec:\n  pools:\n    - name: { toString: 1 }';
  const { errors } = await readManifests([tempFile('odd.yaml', `${tenant}\n---\nkind: { toString: 1 }`)], 'a');
  assert.match(errors.join('\n'), /odd.yaml:6: spec.pools\[0\].name: must be text/);
});
