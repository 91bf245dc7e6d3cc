import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SERVER_KINDS } from '../../backends/connect.ts';
import { grantsFor } from '../../cli/migration/rights/holders.ts';

const READ = ['s3:GetObject', 's3:ListBucket'];
const VERSIONS = ['s3:GetObjectVersion', 's3:ListBucketVersions'];

function moved(from, to, Action, versioned = ['data']) {
  const policy = { Statement: [{ Effect: 'Allow', Action, Resource: ['arn:aws:s3:::data', 'arn:aws:s3:::data/*'] }] };
  const grounds = { source: SERVER_KINDS[from].capabilities, buckets: ['data'], versioned, denials: new Map() };
  const { grants, lost } = grantsFor({ bounds: [[policy]] }, grounds, SERVER_KINDS[to].capabilities);
  return [...grants.map(({ access }) => access), ...lost];
}

test('a key that could not read old versions gets no grant that would', () => {
  const lost =
    's3:GetObject, s3:ListBucket on data, since a grant would add s3:GetObjectVersion, s3:ListBucketVersions';
  assert.deepEqual(moved('s3', 'minio', READ), [lost]);
  assert.deepEqual(moved('rustfs', 's3', READ), [lost]);
});

test('it reads on if it could read them, or there are none', () => {
  assert.deepEqual(
    [
      moved('s3', 'minio', [...READ, ...VERSIONS]),
      moved('minio', 's3', READ),
      moved('s3', 'garage', READ),
      moved('s3', 'minio', READ, []),
    ],
    Array(4).fill(['Read']),
  );
});

test('a key that is left with Write alone is told that it cannot delete', () => {
  const [access, lost] = moved('s3', 'minio', [...READ, 's3:PutObject', 's3:DeleteObject', 's3:DeleteObjectVersion']);
  assert.deepEqual([access, lost.split(' on ')[0]], ['Write', 's3:GetObject, s3:ListBucket, s3:DeleteObject']);
});
