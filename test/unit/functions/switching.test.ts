import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pauseOf } from '../../../engine/loop/admission.ts';
import { compose } from '../../../functions/compose/compose.ts';
import { finalize } from '../../../functions/compose/finalize.ts';
import { resource } from '../../support/manifests.ts';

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

const SWITCHING = 'tenantry.dev/switching-until';
const answerFor = (tenant, children, now = new Date()) => compose({ tenant, children, related: [] }, now).children;
const at = (generation, observedGeneration) => (child) => ({
  ...child,
  metadata: { ...child.metadata, generation },
  status: { observedGeneration },
});
const inWords = (children) =>
  children.map(({ metadata, spec }) =>
    [spec.endpoint ?? spec.name, spec.versioning && 'versioned', metadata.annotations?.[SWITCHING] && 'paused']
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

/** What a host and a worker make of it, where each write succeeds unless `isRefused`. */
function settled(tenant, children, isRefused = () => false) {
  for (let round = 0; round < 5; round++)
    children = answerFor(tenant, children)
      .filter((child) => !isRefused(child))
      .map(at(2, 2));
  return children;
}

test('an invalid entry keeps what it had, and the switch ends', () => {
  const next = tenantAt('http://new', { buckets: [{ name: 'data' }, { name: 'data' }, { name: 'more' }] });
  assert.deepEqual(
    inWords(settled(next, RUNNING)).filter((words) => /^(http|more)/.test(words)),
    ['http://new', 'more'],
  );
});

test('a mistake made during the switch does not keep the store paused', () => {
  const begun = answerFor(tenantAt('http://new', { buckets: [{ name: 'data' }] }), RUNNING).map(at(2, 2));
  const broken = tenantAt('http://new', { buckets: [{ name: 'data' }], credsSecret: { name: 'Not a name' } });
  assert.equal(pauseOf(settled(broken, begun)[0]), undefined);
});

test("an invalid address may be any server's, so the entries wait, and only the terms of the store follow", () => {
  const terms = { sharing: { namespaces: ['team'] }, acceptRisks: ['ForceDelete'] };
  const children = answerFor(tenantAt('new:9000', { buckets: [{ name: 'data' }], ...terms }), RUNNING);
  assert.deepEqual(inWords(children).sort(), ['ana', 'data versioned', 'http://old']);
  const { sharing, acceptRisks } = children.find(({ kind }) => kind === 'ObjectStore').spec;
  assert.deepEqual({ sharing, acceptRisks }, terms);
});

test('a child that cannot be written pauses the store for five minutes, and not past its deletion', (t) => {
  t.mock.timers.enable({ apis: ['Date'] });
  const next = tenantAt('http://new', { buckets: [{ name: 'data' }, { name: 'refused' }] });
  const stuck = settled(next, RUNNING, ({ spec }) => spec.name === 'refused');
  const [store] = stuck;
  t.mock.timers.tick(299_000);
  assert.match(pauseOf(store).message, /new address, until 1970-01-01T00:05:00/);
  assert.equal(pauseOf({ ...store, metadata: { ...store.metadata, deletionTimestamp: 'now' } }), undefined);
  t.mock.timers.tick(1000);
  assert.equal(pauseOf(store), undefined);
  assert.deepEqual(answerFor(next, stuck), answerFor(next, []));
});

test("a field that a person added to an item is none of Metacontroller's to write", () => {
  const edited = RUNNING.map((child) => ({
    ...child,
    metadata: {
      ...child.metadata,
      annotations: { 'metacontroller.k8s.io/last-applied-configuration': JSON.stringify(child) },
    },
    spec: child.kind === 'Bucket' ? { ...child.spec, tags: { by: 'hand' } } : child.spec,
  }));
  const moved = tenantAt('http://new', { buckets: OLD.spec.buckets, users: OLD.spec.users });
  assert.deepEqual(answerFor(moved, edited), answerFor(moved, []));
});

test('an address that a person added to the store holds no entry back', () => {
  const [store, ...items] = RUNNING;
  const edited = [{ ...store, spec: { ...store.spec, adminEndpoint: 'http://admin' } }, ...items];
  const next = tenantAt('http://old', { buckets: [{ name: 'data' }] });
  assert.deepEqual(answerFor(next, edited), answerFor(next, []));
});

test("a Tenant's pause ends on its store even if it is then refused or deleted, and a person's does not", () => {
  const annotations = { 'tenantry.dev/paused': 'true' };
  const pause = (object) => ({ ...object, metadata: { ...object.metadata, annotations } });
  const broken = tenantAt('http://old', { ...OLD.spec, credsSecret: { name: 'Not a name' } });
  const arePaused = (children) =>
    [answerFor(broken, children), finalize({ tenant: OLD, children }, new Date()).children].map(
      (answer) => pauseOf(answer.find(({ kind }) => kind === 'ObjectStore')) !== undefined,
    );
  assert.deepEqual(arePaused(answerFor(pause(OLD), RUNNING)), [false, false]);
  assert.deepEqual(arePaused(RUNNING.map(pause)), [true, true]);
});
