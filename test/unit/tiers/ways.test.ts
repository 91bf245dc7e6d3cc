import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MINIO_TIERS } from '../../../backends/minio/tiers.ts';
import { RUSTFS_TIERS } from '../../../backends/rustfs/tiers.ts';
import { checksumOf } from '../../../objects/checksums.ts';
import { dateInPlace, wayOf, whyStays } from '../../../tiers/drain/ways.ts';

const RULES = { MinIO: MINIO_TIERS.rewriteRules([]), RustFS: RUSTFS_TIERS.rewriteRules(['@1.0.1']) };
const SEALED = { 'x-amz-server-side-encryption': 'AES256' };
const SUMMED = { 'x-amz-checksum-crc32': 'AAAAAA==' };
const IN_PARTS = { etag: '"abc-2"' };
const lockedUntil = (until) => ({ locks: { isHeld: false, retention: { mode: 'GOVERNANCE', until } } });

/** What a drain with no flag does: `[what, how it differs from a small plain version, on MinIO, on RustFS]`. */
const CASES = [
  ['a small version', {}, 'copy versionWriters', 'copy'],
  ['no versioning', { id: undefined }, 'copy writers', 'copy'],
  ['no versioning, and an expiry', { id: undefined, bucket: { expires: true } }, 'copy writers', 'copy writers'],
  ['a version older than versioning', { id: 'null', bucket: { expires: true } }, 'copy writers', 'copy writers'],
  ['100 MiB in one part', { headers: { 'content-length': '104857600' } }, 'copy versionWriters', 'relay needsRelay'],
  ['parts', { headers: IN_PARTS }, 'parts versionWriters', 'parts versionWriters'],
  ['parts with a checksum', { headers: { ...IN_PARTS, ...SUMMED } }, 'relay needsRelay', 'relay needsRelay'],
  ['encrypted, with a checksum', { headers: { ...SEALED, ...SUMMED } }, 'relay needsRelay', 'copy'],
  [
    'a checksum, in a bucket that now encrypts',
    { headers: SUMMED, bucket: { defaultEncryption: 'AES256' } },
    'relay needsRelay',
    'copy',
  ],
  [
    'empty and encrypted',
    { headers: { ...SEALED, 'content-length': '0' } },
    'copy versionWriters',
    'relay versionWriters',
  ],
  ['retained', lockedUntil('2030-01-01T00:00:00Z'), 'copy locked', 'copy locked'],
  ['retained no longer', lockedUntil('2020-01-01T00:00:00Z'), 'copy versionWriters', 'copy'],
  ['not replicated yet', { headers: { 'x-amz-replication-status': 'FAILED' } }, 'copy replicating', 'copy replicating'],
  [
    'restored, with a checksum',
    { headers: { ...SUMMED, 'x-amz-restore': 'ongoing-request="false"' } },
    'relay needsRelay',
    'relay needsRelay',
  ],
  ['being restored', { headers: { 'x-amz-restore': 'ongoing-request="true"' } }, 'copy restoring', 'copy restoring'],
  ['excluded from versioning', { bucket: { exclusions: { prefixes: ['t*/'] } } }, 'copy excluded', 'copy excluded'],
  ['versioning suspended', { bucket: { versioning: 'suspended' } }, 'copy suspended', 'copy suspended'],
  ['no date that keeps its place', { date: undefined }, 'copy sameInstant', 'copy sameInstant'],
];

for (const [what, { headers, bucket, ...rest }, ...expected] of CASES) {
  test(`a drain with no flag: ${what}`, () => {
    const found = Object.values(RULES).map((rules) => {
      const one = {
        key: 'tmp/a',
        id: 'an-id',
        date: 1000,
        headers: { etag: '"abc"', 'content-length': '10', ...headers },
        bucket: { versioning: 'enabled', ...bucket },
        rules,
        allowed: {},
        now: Date.parse('2025-01-01T00:00:00Z'),
        ...rest,
      };
      return [wayOf(one), whyStays(one)].join(' ').trim();
    });
    assert.deepEqual(found, expected);
  });
}

test('a version that shares its millisecond is dated at the end that keeps its place', () => {
  const dates = [1, 2, 2, 3, 3, 3];
  assert.deepEqual(
    dates.map((_date, index) => dateInPlace(dates, index)),
    [1999, 2000, 2999, 3000, undefined, 3999],
  );
});

test('a drain runs only where every RustFS server has a release that it was tried on', () => {
  const runsOn = (versions) => RUSTFS_TIERS.rewriteRules(versions).whyNot === undefined;
  const tried = [['@1.0.1'], ['1.0.1'], ['2026-10-01T00:00:00Z@refs/tags/1.0.1']];
  const untried = [[], ['@1.0.0'], ['@1.0.1', '@1.0.2'], ['@1.0.10'], ['@11.0.1'], ['@1.0.1-rc.1']];
  assert.deepEqual([tried.filter(runsOn), untried.filter(runsOn)], [tried, []]);
});

test("checksums have the CRC catalogue's check values", async () => {
  const hexOf = async (name) =>
    Buffer.from(
      await checksumOf(`x-amz-checksum-${name}`, [Buffer.from('1234'), Buffer.from('56789')]),
      'base64',
    ).toString('hex');
  assert.deepEqual(await Promise.all(['crc32', 'crc32c', 'crc64nvme'].map(hexOf)), [
    'cbf43926',
    'e3069283',
    'ae8b14860a799888',
  ]);
});
