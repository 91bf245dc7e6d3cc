// Settings on a hosted service, as AWS documents them: a stub answers in its place.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect } from '../../../backends/connect.ts';
import { canonicalRules } from '../../../s3-documents/lifecycle.ts';
import { canonicalPolicy } from '../../../s3-documents/policy.ts';
import { toXml } from '../../../s3-documents/xml.ts';
import { allow } from '../../support/manifests.ts';

const SSE_S3 = { SSEAlgorithm: 'AES256' };
const SSE_KMS = { SSEAlgorithm: 'aws:kms', KMSMasterKeyID: 'key' };
const ruleWith = (ApplyServerSideEncryptionByDefault, others) =>
  toXml('ServerSideEncryptionConfiguration', { Rule: { ApplyServerSideEncryptionByDefault, ...others } });
const lockWith = (DefaultRetention) =>
  toXml('ObjectLockConfiguration', { ObjectLockEnabled: 'Enabled', Rule: { DefaultRetention } });
const expiryAfter = (days) => canonicalRules([{ id: 'old', expiration: { days } }]);

const NO_RULES = '<LifecycleConfiguration/>';
const AT_FIRST = {
  '': '<ListAllMyBucketsResult><Buckets/></ListAllMyBucketsResult>',
  location: '<LocationConstraint/>',
  versioning: '<VersioningConfiguration/>',
  'encoding-type': '<ListBucketResult/>',
  encryption: ruleWith(SSE_S3),
  lifecycle: NO_RULES,
};

/**
 * A PUT replaces a document, and a DELETE puts back the first one. `documents` are those of the bucket `data`, and
 * `shows` may give another text for one. `headers` are those of the last PUT, which a GET gives back.
 */
function serviceWith(documents = {}) {
  const service = { documents, headers: {}, shows: (text) => text };
  const ofTrials = {};
  const transport = async ({ method, path, body, headers }) => {
    const [name = ''] = new URL(path, 'http://server').searchParams.keys();
    const [held, isData] = path.startsWith('/data') ? [documents, true] : [ofTrials, false];
    if (method !== 'GET' && name) held[name] = method === 'PUT' ? String(body) : undefined;
    if (method === 'PUT' && isData) service.headers = headers;
    const text = held[name] ?? AT_FIRST[name] ?? AT_FIRST[''];
    return { status: 200, headers: service.headers, body: Buffer.from(method === 'GET' ? service.shows(text) : '') };
  };
  const rootKeys = async () => ({ accessKey: 'root', secretKey: 'secret' });
  return Object.assign(
    service,
    connect({ backend: 's3', endpoint: 'http://server' }, { transport, rootKeys }).settings,
  );
}

test('a bucket key and a block on SSE-C outlast a change of encryption, and its removal', async () => {
  const byHand = { BucketKeyEnabled: true, BlockedEncryptionTypes: { EncryptionType: 'SSE-C' } };
  const { documents, encryption } = serviceWith({ encryption: ruleWith(SSE_S3, byHand) });
  await encryption.write('data', { type: 'SSE-KMS', kmsKeyId: 'key' });
  assert.equal(documents.encryption, ruleWith(SSE_KMS, byHand));
  await encryption.write('data', undefined);
  assert.equal(documents.encryption, ruleWith(SSE_S3, byHand));
});

test("a second layer of encryption outlasts a new key, and the service's own key has a name", async () => {
  const twoLayers = { SSEAlgorithm: 'aws:kms:dsse' };
  const { documents, encryption } = serviceWith({ encryption: ruleWith(twoLayers) });
  const own = await encryption.read('data');
  assert.deepEqual(own, { type: 'SSE-KMS', kmsKeyId: 'alias/aws/s3' });
  assert.match((await encryption.extrasOf('data', own)).join(), /second layer/);
  await encryption.write('data', { type: 'SSE-KMS', kmsKeyId: 'key' });
  assert.equal(documents.encryption, ruleWith({ ...SSE_KMS, ...twoLayers }));
  await encryption.write('data', own);
  assert.equal(documents.encryption, ruleWith(twoLayers));
});

test('a default event hold outlasts a change of retention, and its removal', async () => {
  const held = { Mode: 'GOVERNANCE', DefaultEventHold: { Days: 90 } };
  const { documents, retention } = serviceWith({ 'object-lock': lockWith({ ...held, Days: 1 }) });
  assert.deepEqual(await retention.extrasOf('data'), ['the DefaultEventHold of its default retention']);
  await retention.write('data', { mode: 'Governance', years: 2 });
  assert.equal(documents['object-lock'], lockWith({ ...held, Years: 2 }));
  await retention.write('data', undefined);
  assert.deepEqual([documents['object-lock'], await retention.read('data')], [lockWith(held), undefined]);
});

test('the least size for transitions outlasts a change of the rules', async () => {
  const [service, header] = [serviceWith(), 'x-amz-transition-default-minimum-object-size'];
  await service.lifecycle.write('data', expiryAfter(1));
  service.headers = { [header]: 'varies_by_storage_class' };
  await service.lifecycle.write('data', expiryAfter(2), expiryAfter(1));
  assert.equal(service.headers[header], 'varies_by_storage_class');
});

test("a policy that names an account by its number matches the account's ARN, and no other", async () => {
  const policyFor = (AWS) => ({
    Statement: [{ ...allow(['s3:GetObject'], 'data/*').Statement[0], Principal: { AWS } }],
  });
  const { policy } = serviceWith({ policy: JSON.stringify(policyFor('arn:aws:iam::111122223333:root')) });
  const shown = await policy.read('data');
  const matches = (declared) =>
    JSON.stringify(canonicalPolicy(policy.withoutDefaults(shown, declared))) ===
    JSON.stringify(canonicalPolicy(declared));
  assert.deepEqual([matches(policyFor('111122223333')), matches(policyFor('444455556666'))], [true, false]);
});

/** Each read takes six seconds of a clock that only reads move. `isOld` says when one shows no rules. */
function withLateRules(t, isOld) {
  const service = serviceWith();
  let seconds = 0;
  t.mock.method(performance, 'now', () => seconds * 1000);
  service.shows = (text) => (isOld((seconds += 6)) ? NO_RULES : text);
  /** Resolves to the failures on the way. */
  service.writeUntilItEnds = async () => {
    const failures = [];
    const note = ({ severity }) => failures.push(severity) < 100;
    while (await service.lifecycle.write('data', expiryAfter(1)).catch(note));
    return failures;
  };
  return service;
}

test('rules that show late, or as old and new in turn, are waited for', async (t) => {
  const service = withLateRules(t, (seconds) => seconds < 40 || seconds % 12 === 0);
  assert.deepEqual([...new Set(await service.writeUntilItEnds())], ['transient']);
  for (let reads = 0; reads < 3; reads++) assert.deepEqual(await service.lifecycle.read('data'), expiryAfter(1));
});

test('rules that never show count as dropped only after minutes', async (t) => {
  const service = withLateRules(t, () => true);
  const failures = await service.writeUntilItEnds();
  assert.deepEqual([failures.length < 100, performance.now() > 180_000], [true, true]);
  assert.equal(await service.lifecycle.read('data'), undefined);
});
