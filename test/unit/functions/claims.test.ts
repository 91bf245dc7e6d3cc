import assert from 'node:assert/strict';
import { test } from 'node:test';
import { composeClaim } from '../../../functions/claims/compose-claim.ts';
import { translateBucket } from '../../../migration/configuration/buckets.ts';
import { checkFiles } from '../../../offline/check-files.ts';
import { readManifests } from '../../../offline/manifests/manifests.ts';
import { SERVER_KINDS } from '../../../backends/connect.ts';
import { claim, storageClass } from '../../support/claims.ts';
import { asStream } from '../../support/manifests.ts';
import { tempFile } from '../../support/processes.ts';

const NOW = new Date('2027-01-01T00:00:00Z');
const SPEC = { storageClassName: 'buckets', generateBucketName: 'logs' };
const ADDRESS = { bucket: 'logs-0123', host: 's3.example.com', port: '443', region: 'us-east-1' };

const composed = (spec, more) =>
  composeClaim(
    {
      claim: claim('team', 'logs', { ...SPEC, ...spec }),
      storageClass: storageClass('buckets', 'storage'),
      hasClusterId: true,
      ...more,
    },
    NOW,
  );

function seen(status, metadata) {
  const { bucket } = composed();
  return {
    ...bucket,
    metadata: { ...bucket.metadata, generation: 2, ...metadata },
    status: { observedGeneration: 2, ...status },
  };
}

test('a claim is Bound only once its Bucket is Ready as it is now, and its Secret is there', () => {
  const phaseWith = (spec, more) => composed(spec, more).status.phase;
  const ready = { bucket: seen({ phase: 'Ready' }), address: ADDRESS };
  assert.equal(phaseWith({}, ready), 'Bound');
  assert.deepEqual(
    [
      phaseWith({}, {}),
      phaseWith({}, { ...ready, address: undefined }),
      phaseWith({}, { ...ready, bucket: seen({ phase: 'Ready', observedGeneration: 1 }) }),
      phaseWith({}, { ...ready, bucket: seen({ phase: 'Ready' }, { deletionTimestamp: 'now' }) }),
      phaseWith({ additionalConfig: { maxSize: '1Gi' } }, ready),
    ],
    Array(5).fill('Pending'),
  );
});

test('the class decides the store, the reclaim policy and the rotation', () => {
  const { spec } = composed(
    { additionalConfig: { maxObjects: '10k' } },
    { storageClass: storageClass('buckets', 'storage', { reclaimPolicy: 'Retain', rotateEvery: '90d' }) },
  ).bucket;
  assert.deepEqual(spec, {
    name: 'logs',
    naming: 'Suffixed',
    storeRef: { name: 'prod', namespace: 'storage' },
    deletionPolicy: 'Retain',
    quota: { objects: 10_000 },
    connectionSecret: { name: 'logs', rotation: { every: '90d' } },
  });
});

for (const [spec, more, expected] of [
  [{ generateBucketName: undefined }, {}, /^spec.generateBucketName: is required/],
  [{ generateBucketName: 'Logs' }, {}, /^spec.generateBucketName: .*lower-case/],
  [{ additionalConfig: { bucketMaxSize: '1G' } }, {}, /bucketMaxSize: .*use maxSize/],
  [{ additionalConfig: { maxSize: '100m' } }, {}, /^spec.additionalConfig.maxSize: /],
  [{ additionalConfig: { maxObjects: '-1' } }, {}, /^spec.additionalConfig.maxObjects: /],
  [{ additionalConfig: { maxObjects: '1GB' } }, {}, /^spec.additionalConfig.maxObjects: /],
  [
    {},
    { storageClass: storageClass('buckets', 'storage', { bucketName: 'old' }) },
    /^StorageClass buckets: parameters.bucketName: /,
  ],
  [{}, { storageClass: storageClass('buckets', undefined) }, /parameters.storeNamespace: is required/],
  [{ generateBucketName: 2024 }, {}, /^spec.generateBucketName: write it as text/],
  [
    {},
    { storageClass: storageClass('buckets', 'storage', { reclaimPolicy: 'retain' }) },
    /reclaimPolicy: write Retain or Delete/,
  ],
  [{}, { hasClusterId: false }, /would not find its data/],
]) {
  test(`a claim gets no Bucket: ${expected.source}`, () => {
    const { bucket, status } = composed(spec, more);
    assert.deepEqual([bucket, status.phase], [undefined, 'Failed']);
    assert.match(status.message, expected);
  });
}

test("validate refuses a claim of our class, warns of one whose class it lacks, and passes over another provisioner's", async () => {
  const check = async (...objects) =>
    checkFiles(await readManifests([tempFile('files.yaml', asStream(objects))], 'team', 'resources or claims'));
  const [ours, odd] = [
    storageClass('buckets', 'storage'),
    claim('team', 'logs', { ...SPEC, additionalConfig: { bucketOwner: 'x' } }),
  ];
  const named = /files.yaml:\d+: spec.additionalConfig.bucketOwner: Tenantry has no such option/;
  assert.deepEqual(await check(ours, claim('team', 'logs', SPEC)), { errors: [], warnings: [], count: 2 });
  assert.match((await check(ours, odd)).errors.join(), named);
  const alone = await check(odd);
  assert.deepEqual(alone.errors, []);
  assert.match(alone.warnings.join(), named);
  assert.deepEqual(await check({ ...ours, provisioner: 'ceph.rook.io/bucket' }, odd), {
    errors: [],
    warnings: [],
    count: 0,
  });
});

test('a quota on objects migrates to Garage, and is a named loss elsewhere', () => {
  const moved = (backend) => {
    const lost = [];
    const source = { name: 'logs', quota: { size: '1Gi', objects: 9 } };
    const { quota } = translateBucket(source, SERVER_KINDS[backend].capabilities, [], {
      add: (_loss, what) => lost.push(what),
    });
    return [quota, lost];
  };
  assert.deepEqual(moved('garage'), [{ size: '1Gi', objects: 9 }, []]);
  assert.deepEqual(moved('minio'), [{ size: '1Gi' }, ['bucket logs: its quota on the number of objects']]);
});

test('a Bucket that cannot be deleted is retained, also while its namespace goes', () => {
  for (const phase of ['Failed', 'Pending']) {
    const bucket = seen({ phase, reason: 'InUse' }, { deletionTimestamp: 'now' });
    assert.equal(composed({}, { bucket }).bucket.spec.deletionPolicy, 'Retain');
  }
});
