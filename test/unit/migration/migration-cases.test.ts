import assert from 'node:assert/strict';
import { test } from 'node:test';
import { verdictOn } from '../../../objects/counts.ts';
import { uuidOf } from '../../../migration/compare/placing.ts';
import { listedServer, runsBetween } from '../../support/fakes/listed-server.ts';

const EDITS = {
  nothing() {},
  writes: (server, whose) => server.put(whose),
  deletes: (server) => server.put(undefined),
  tags: (server, whose) => (server.versions.at(-1).tags = { by: whose }),
};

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
  const lost = ({ losses }) => losses.filter(([, , count]) => count > 0).map(([loss]) => loss);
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

test('the id that stands for another is a stored format', () => {
  assert.equal(uuidOf({ id: '67090cd0aba20767b23bdf29e207c2e7' }), 'e7f063c8-c4f2-8fcb-8cae-a7e3b23cf353');
});

test('a count that is over the list is explained only by deletions since it was made', () => {
  const listed = { names: 10, left: 2, startedAt: 1000, newestAt: 500 };
  const unlisted = (count, hides = true) => verdictOn(count, listed, hides).unlisted;
  assert.deepEqual(
    [
      unlisted({ objects: 10, countedAt: 2000 }),
      unlisted({ objects: 12, countedAt: 2000 }),
      unlisted({ objects: 12, countedAt: 900 }),
      unlisted({ objects: 13, countedAt: 900 }),
      unlisted(undefined),
      unlisted(undefined, false),
    ],
    [0, 2, 0, 1, 1, 0],
  );
});

test('a count from before the run is not taken to show that nothing is hidden', () => {
  const listed = { names: 10, left: 0, startedAt: 1000, newestAt: 500 };
  assert.match(verdictOn({ objects: 10, countedAt: 900 }, listed, true).words, /would not show/);
  assert.equal(verdictOn({ objects: 10, countedAt: 2000 }, listed, true).words, undefined);
});
