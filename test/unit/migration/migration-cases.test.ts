import assert from 'node:assert/strict';
import { test } from 'node:test';
import { verdictOn } from '../../../objects/counts.ts';
import { uuidOf } from '../../../migration/compare/placing.ts';
import { listedServer, runsBetween } from '../../support/fakes/listed-server.ts';
import { permanent } from '../../../failures/failure.ts';

const EDITS = {
  nothing() {},
  writes: (server, whose) => server.put(whose),
  deletes: (server) => server.put(undefined),
  tags: (server, whose) => (server.versions.at(-1).tags = { by: whose }),
};

const lost = ({ losses }) => losses.filter(([, , count]) => count > 0).map(([loss]) => loss);

async function copied(isVersioned = false) {
  const clock = { now: 0 };
  const [source, destination] = [listedServer(isVersioned, clock), listedServer(isVersioned, clock)];
  const runs = runsBetween(source, destination, { isVersioned });
  source.put('old');
  await runs.run();
  return { source, destination, runs };
}

for (const [atSource, atDestination, name, after] of [
  ['nothing', 'nothing', 'inStep', ['old']],
  ['writes', 'nothing', 'newAtSource', ['source']],
  ['deletes', 'nothing', 'goneFromSource', []],
  ['deletes', 'deletes', 'goneFromBoth', []],
  ['nothing', 'writes', 'writtenAtDestination', ['app']],
  ['nothing', 'deletes', 'deletedAtDestination', []],
  ['writes', 'writes', 'changedOnBoth', ['app']],
  ['deletes', 'writes', 'changedOnBoth', ['app']],
  ['writes', 'tags', 'changedOnBoth', ['old']],
  ['deletes', 'tags', 'changedOnBoth', ['old']],
  ['writes', 'deletes', 'deletedThereWrittenHere', []],
]) {
  test(`the source ${atSource}, the destination ${atDestination}: ${name}`, async () => {
    const { source, destination, runs } = await copied();
    EDITS[atSource](source, 'source');
    EDITS[atDestination](destination, 'app');
    assert.equal((await runs.run({ final: true, dryRun: true })).is, name);
    await runs.run({ final: true });
    assert.deepEqual(destination.texts(), after);
  });
}

test('a deletion waits for a final run, which keeps the copy if that loss is accepted', async () => {
  const { source, destination, runs } = await copied();
  source.put(undefined);
  const [early, kept] = [await runs.run(), await runs.run({ final: true, acceptLoss: ['deletions'] })];
  assert.deepEqual([early.deleted, lost(early), lost(kept), destination.texts()], [1, [], ['deletions'], ['old']]);
});

for (const isVersioned of [false, true]) {
  test(`${isVersioned ? 'with' : 'without'} versions, a short list deletes no copy`, async () => {
    const { destination, runs } = await copied(isVersioned);
    const { flaw } = await runs.run({ final: true }, () => []);
    assert.deepEqual([flaw, destination.texts()], ['is at the source, which does not list it', ['old']]);
  });
}

test('an object whose listed size is that of its ciphertext is copied and proved', async () => {
  const { source, destination, runs } = await copied(true);
  source.put('secret').size += 33;
  const { work, flaw, matching } = await runs.run({ readAll: true });
  assert.deepEqual([work, flaw, matching, destination.texts()], [undefined, undefined, 2, ['old', 'secret']]);
});

test('a list without tags takes none off', async () => {
  const { source, destination, runs } = await copied();
  EDITS.tags(source, 'source');
  await runs.run();
  await runs.run({}, () => source.listed().map((version) => ({ ...version, tags: {} })));
  assert.deepEqual(destination.versions[0].tags, { by: 'source' });
});

test('a newer version goes on top of a copy that an earlier release dated later', async () => {
  const { source, destination, runs } = await copied(true);
  source.put('new');
  const [old] = source.listed();
  destination.versions = [];
  destination.put('old');
  runs.entry = { key: 'object', copies: [{ of: old, is: destination.listed()[0], provedIn: 'earlier' }] };
  await runs.run();
  assert.deepEqual(destination.texts(), ['old', 'new']);
});

test('a copy that an earlier release proved is held to its checksum and its id, until that loss is accepted', async () => {
  const { source, destination, runs } = await copied(true);
  source.versions[0].headers = { 'x-amz-checksum-sha256': 'sum' };
  destination.versions = [];
  destination.put('old');
  runs.entry = {
    key: 'object',
    copies: [{ of: source.listed()[0], is: destination.listed()[0], provedIn: '0badcafe' }],
  };
  const named = ({ losses }) => losses.filter(([loss]) => loss === 'metadata').map(([, what]) => what);
  const both = ['the x-amz-checksum-sha256 of objects', 'the version id of objects'];
  assert.deepEqual([await runs.run(), await runs.run({ acceptLoss: ['metadata'] }), await runs.run()].map(named), [
    both,
    both,
    [],
  ]);
});

const LOCKED = { hasObjectLock: true, final: true };
const RETENTION = { mode: 'GOVERNANCE', until: '2999-01-01T00:00:00.000Z' };

async function copiedWith(lock) {
  const scene = await copied(true);
  Object.assign(scene.source.versions[0], lock);
  await scene.runs.run(LOCKED);
  return scene;
}

test('a version that was released and purged goes, with the hold that was copied to it', async () => {
  const { source, destination, runs } = await copiedWith({ isHeld: true });
  assert.equal(destination.versions[0].isHeld, true);
  source.versions = [];
  assert.deepEqual([(await runs.run(LOCKED)).work, destination.texts()], [undefined, []]);
});

test("a hold of the destination's own is not lifted, and keeps its version as a named loss", async () => {
  const { source, destination, runs } = await copiedWith({});
  destination.versions[0].isHeld = true;
  source.versions = [];
  const finding = await runs.run(LOCKED);
  assert.deepEqual([finding.work, lost(finding), destination.versions[0].isHeld], [undefined, ['deletions'], true]);
});

test('a retention that the source has removed stays and is listed, and then keeps a purged version', async () => {
  const { source, destination, runs } = await copiedWith({ retention: RETENTION });
  delete source.versions[0].retention;
  assert.deepEqual([(await runs.run(LOCKED)).staysLocked, destination.versions[0].retention], [true, RETENTION]);
  source.versions = [];
  const finding = await runs.run(LOCKED);
  assert.deepEqual([finding.work, lost(finding)], [undefined, ['deletions']]);
});

test('an object that a bucket policy denies is refused as that, though RustFS gives it by its id', async () => {
  const { source, runs } = await copied();
  source.put('denied');
  const { probe } = source.objects;
  const denial = (code) => Promise.reject(permanent('AccessDenied', 'denied').with({ httpStatus: 403, code }));
  source.objects.headers = () => denial();
  source.objects.probe = (object) => (object.id ? probe(object) : denial('AccessDenied'));
  await assert.rejects(runs.run(), /object cannot be read.*bucket policy/);
});

test("on a server that ignores conditions, an app's write survives that comes while the original is read", async () => {
  const clock = { now: 0 };
  const [source, destination] = [listedServer(false, clock), listedServer(false, clock)];
  const [{ get }, { write }] = [source.objects, destination.objects];
  source.put('original');
  source.objects.get = (object) => destination.put('app') && get(object);
  destination.objects.write = (key, body, headers) => write(key, body, headers, {});
  const { is } = await runsBetween(source, destination, { backend: 'garage' }).run();
  assert.deepEqual([is, destination.texts()], ['changedOnBoth', ['app']]);
});

test('the id that stands for another is a stored format', () => {
  assert.equal(uuidOf({ id: '67090cd0aba20767b23bdf29e207c2e7' }), 'e7f063c8-c4f2-8fcb-8cae-a7e3b23cf353');
});

const LISTED = { names: 10, left: 2, startedAt: 1000, newestAt: 500 };

for (const [what, count, hides, unlisted, hidden] of [
  ['a new count that agrees', { objects: 10, countedAt: 2000 }, 'none', 0, 'none'],
  ['a new count that is higher', { objects: 12, countedAt: 2000 }, 'none', 2, 'none'],
  ['an old count that deletions explain', { objects: 12, countedAt: 900 }, 'none', 0, 'none'],
  ['an old count that they do not', { objects: 13, countedAt: 900 }, 'none', 1, 'none'],
  ['no count', undefined, 'none', 0, 'none'],
  ['no count yet, from a server that counts what it hides', undefined, 'counted', 0, 'notCountedYet'],
  ['no count, from a server that hides objects', undefined, 'neverCounted', 0, 'neverCounted'],
  ['a new count with old parts', { objects: 10, countedAt: 2000, hiddenCountedAt: 900 }, 'counted', 0, 'notCountedYet'],
  ['a count that is new in all parts', { objects: 10, countedAt: 2000, hiddenCountedAt: 1500 }, 'counted', 0, 'none'],
  ['a count that leaves hidden objects out', { objects: 10, countedAt: 2000 }, 'neverCounted', 0, 'neverCounted'],
]) {
  test(`${what}: ${unlisted} unlisted, and hidden objects are ${hidden}`, () => {
    const verdict = verdictOn(count, LISTED, hides);
    assert.deepEqual([verdict.unlisted, verdict.unseen ?? 'none'], [unlisted, hidden]);
  });
}
