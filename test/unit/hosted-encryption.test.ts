import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect } from '../../backends/connect.ts';
import { toXml } from '../../s3-documents/xml.ts';

const SSE_S3 = { SSEAlgorithm: 'AES256' };
const SSE_KMS = { SSEAlgorithm: 'aws:kms', KMSMasterKeyID: 'key' };
const ruleWith = (ApplyServerSideEncryptionByDefault, others) =>
  toXml('ServerSideEncryptionConfiguration', { Rule: { ApplyServerSideEncryptionByDefault, ...others } });

/** As AWS documents it: a PUT replaces the rule, and a DELETE puts back the first one. */
function bucketWith(rule) {
  const bucket = { rule };
  const transport = async ({ method, body }) => {
    if (method !== 'GET') bucket.rule = method === 'PUT' ? String(body) : ruleWith(SSE_S3);
    return { status: 200, headers: {}, body: Buffer.from(method === 'GET' ? bucket.rule : '') };
  };
  const rootKeys = async () => ({ accessKey: 'root', secretKey: 'secret' });
  const { settings } = connect({ backend: 's3', endpoint: 'http://server' }, { transport, rootKeys });
  return Object.assign(bucket, { write: (value) => settings.encryption.write('data', value) });
}

test('a bucket key and a block on SSE-C outlast a change of encryption, and its removal', async () => {
  const byHand = { BucketKeyEnabled: true, BlockedEncryptionTypes: { EncryptionType: 'SSE-C' } };
  const bucket = bucketWith(ruleWith(SSE_S3, byHand));
  await bucket.write({ type: 'SSE-KMS', kmsKeyId: 'key' });
  assert.equal(bucket.rule, ruleWith(SSE_KMS, byHand));
  await bucket.write(undefined);
  assert.equal(bucket.rule, ruleWith(SSE_S3, byHand));
});
