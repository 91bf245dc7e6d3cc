// The kinds of object that apps really write, each with what must read back.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { inDays } from '../support/s3.ts';

const TEXT = 'plain text '.repeat(10_000);
const PART = 'p'.repeat(5 * 2 ** 20);

const HEADERS = {
  'cache-control': 'max-age=60',
  'content-disposition': 'attachment; filename="a b.txt"',
  'content-encoding': 'gzip',
  'content-language': 'en-GB',
  'x-amz-meta-origin': 'an app',
};

/** By key. `parts` are sent in a multipart upload. `isLocked` needs a bucket with object lock. */
export const APP_OBJECTS = {
  _SUCCESS: { body: '' },
  'folder/': { body: '' },
  'one-byte': { body: 'x' },
  'empty-in-parts': { parts: [''] },
  'with-expires': { body: TEXT, headers: { expires: 'Wed, 21 Oct 2037 07:28:00 GMT' } },
  'with-retention': {
    body: TEXT,
    isLocked: true,
    headers: { 'x-amz-object-lock-mode': 'GOVERNANCE' },
    unchecked: { 'x-amz-object-lock-retain-until-date': inDays(1) },
  },
  'with-legal-hold': { body: TEXT, isLocked: true, headers: { 'x-amz-object-lock-legal-hold': 'ON' } },
  'just-large-enough': { body: 'x'.repeat(65) },
  'with-headers': {
    body: TEXT,
    headers: { ...HEADERS, 'Content-Type': 'text/plain' },
    unchecked: { 'x-amz-tagging': 'class=cold', 'x-amz-website-redirect-location': '/elsewhere' },
  },
  [encodeURIComponent('naïve 名前+.txt')]: { body: TEXT },
  'with-a-checksum': {
    body: TEXT,
    unchecked: { 'x-amz-checksum-sha256': createHash('sha256').update(TEXT).digest('base64') },
  },
  'with-a-kms-key': {
    body: TEXT,
    unchecked: { 'x-amz-server-side-encryption': 'aws:kms', 'x-amz-server-side-encryption-aws-kms-key-id': 'test-key' },
  },
  'in-parts': { parts: [PART, TEXT] },
  'with-an-empty-last-part': { parts: [PART, ''] },
  plain: { body: TEXT },
};

async function writeInParts(s3, path, parts) {
  const [, uploadId] = /<UploadId>(.*?)</.exec(await s3.must('POST', `${path}?uploads`));
  const upload = `${path}?uploadId=${encodeURIComponent(uploadId)}`;
  const listed = [];
  for (const [index, part] of parts.entries()) {
    const { headers } = await s3.send('PUT', `${upload}&partNumber=${index + 1}`, part);
    listed.push(`<Part><PartNumber>${index + 1}</PartNumber><ETag>${headers.etag}</ETag></Part>`);
  }
  await s3.must('POST', upload, `<CompleteMultipartUpload>${listed.join('')}</CompleteMultipartUpload>`);
}

export function writeObject(s3, path, { body, parts, headers, unchecked }) {
  return parts ? writeInParts(s3, path, parts) : s3.must('PUT', path, body, { ...headers, ...unchecked });
}

export async function assertReadsBack(s3, path, { body, parts, headers = {} }) {
  const whole = body ?? parts.join('');
  const reply = await s3.send('GET', path);
  assert.equal(reply.status, 200, `${path}: ${reply.text.slice(0, 300)}`);
  assert.ok(reply.text === whole, `${path} was damaged`);
  if (whole.length > 1) {
    const { text } = await s3.send('GET', path, undefined, { range: `bytes=${whole.length - 2}-` });
    assert.equal(text, whole.slice(-2), `the end of ${path}`);
  }
  // RustFS leaves locks and Expires out of a GET's reply, wherever the object is.
  const { headers: shown } = await s3.send('HEAD', path);
  for (const [name, value] of Object.entries(headers))
    assert.equal(shown[name.toLowerCase()], value, `${name} of ${path}`);
}
