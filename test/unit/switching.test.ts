import assert from 'node:assert/strict';
import { test } from 'node:test';
import { compose } from '../../functions/compose/compose.ts';
import { resource } from '../support/manifests.ts';

const tenantAt = (endpoint, spec) =>
  resource('Tenant', 'ns', 'prod', {
    external: { backend: 'minio', endpoint },
    credsSecret: { name: 'root' },
    ...spec,
  });
const OLD = tenantAt('http://old', {
  buckets: [{ name: 'data', versioning: true }],
  users: [{ name: 'ana', accessKey: 'ana', deletionPolicy: 'Delete' }],
});

const answerFor = (tenant, children) => compose({ tenant, children, related: [] }, new Date()).children;
const at = (generation, observedGeneration) => (child) => ({
  ...child,
  metadata: { ...child.metadata, generation },
  status: { observedGeneration },
});
const inWords = (children) =>
  children.map(({ metadata, spec }) =>
    [
      spec.endpoint ?? spec.name,
      spec.versioning && 'versioned',
      metadata.annotations?.['tenantry.dev/paused'] && 'paused',
    ]
      .filter(Boolean)
      .join(' '),
  );
const RUNNING = answerFor(OLD, []).map(at(1, 1));

test('a new server and new entries take effect together, once the worker has seen both', () => {
  const next = tenantAt('http://new', { buckets: [{ name: 'data' }] });
  const begun = answerFor(next, RUNNING);
  const untouched = ['http://new paused', 'data versioned', 'ana'];
  assert.deepEqual([inWords(begun), inWords(answerFor(next, begun.map(at(2, 1))))], [untouched, untouched]);

  const [store, bucket] = answerFor(next, begun.map(at(2, 2)));
  const edited = ['http://new paused', 'data'];
  assert.deepEqual(
    [inWords([store, bucket]), inWords(answerFor(next, [at(2, 2)(store), at(2, 1)(bucket)]))],
    [edited, edited],
  );
  assert.deepEqual(answerFor(next, [store, bucket].map(at(2, 2))), answerFor(next, []));
});

test('a new address alone, or new entries alone, pause nothing', () => {
  const moved = tenantAt('http://new', { buckets: OLD.spec.buckets, users: OLD.spec.users });
  for (const next of [moved, tenantAt('http://old', { buckets: [{ name: 'data' }] })])
    assert.deepEqual(answerFor(next, RUNNING), answerFor(next, []));
});

test('with a mistake that keeps the old server, the entries for the new one wait', () => {
  const next = tenantAt('http://new', { buckets: [{ name: 'data' }], credsSecret: { name: 'Not a name' } });
  assert.deepEqual(inWords(answerFor(next, RUNNING)).sort(), ['ana', 'data versioned', 'http://old']);
});
