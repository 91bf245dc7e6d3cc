// One key's history under random edits on both sides, and runs that are cut off at any call. The servers are lists.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { minio } from '../../backends/minio/minio.ts';
import { compareKey } from '../../cli/migration/objects/compare.ts';
import { DirectSender } from '../../cli/migration/objects/direct.ts';
import { STAMP_HEADER, stampOfRun } from '../../cli/migration/objects/pairs.ts';
import { progressLine } from '../../cli/migration/objects/progress.ts';
import { permanent } from '../../failures/failure.ts';
import { seededRandom } from '../support/random.ts';

const key = 'object';

/** The versions of one key, oldest first. `onWrite` may throw, before a write of ours or after it. */
function server(isVersioned, clock, onWrite = () => undefined) {
  const self = { versions: [] };
  const find = ({ id }) => {
    const found = self.versions.findLast((version) => version.id === id);
    if (found) return found;
    throw permanent('NotFound', 'gone').with({ httpStatus: 404 });
  };
  self.put = (text, headers = {}) => {
    const [modifiedAt, etag] = [
      ++clock.now,
      createHash('md5')
        .update(text ?? '')
        .digest('hex'),
    ];
    const version = { id: isVersioned ? `v${modifiedAt}` : 'null', modifiedAt, etag, size: text?.length ?? 0 };
    const made = { ...version, text, headers, isMarker: text === undefined || undefined };
    if (!isVersioned) self.versions = text === undefined ? [] : [made];
    else if (text !== undefined || self.versions.at(-1)?.text !== undefined) self.versions.push(made);
    return made;
  };
  self.purge = (id) => (self.versions = self.versions.filter((version) => version.id !== id));
  self.listed = () => self.versions.map(({ text: _text, headers: _headers, ...version }) => version);
  const writing =
    (write) =>
    async (...args) => {
      onWrite();
      write(...args);
      onWrite();
    };
  self.objects = {
    headers: async (object) => find(object).headers,
    read: async (object) => Buffer.from(find(object).text),
    write: writing((_key, body, headers) => self.put(body.toString(), headers)),
    remove: writing(({ id }) => (id ? self.purge(id) : self.put(undefined))),
  };
  return self;
}

async function scenario(seed, isVersioned, editsDestination) {
  const [random, clock] = [seededRandom(seed), { now: 0 }];
  let [entry, mayDie] = [undefined, false];
  const source = server(isVersioned, clock);
  const destination = server(isVersioned, clock, () => {
    if (mayDie && random.chance(0.15)) throw new Error('killed');
  });
  const journal = { exists: true };
  const pairOf = (run) => ({
    ...{ name: 'data', stamp: 'stamp', run, journal, isVersioned, acceptLoss: [], followDeletions: true },
    ...{ source: source.objects, destination: destination.objects },
    ...{ sourceCan: minio.capabilities, destinationCan: minio.capabilities },
  });

  async function run() {
    const pair = pairOf(`run${++clock.now}`);
    for (let round = 0; ; round++) {
      assert.ok(round < 4, `seed ${seed} does not settle`);
      const row = { key, entry, originals: source.listed(), present: destination.listed(), wouldBeHidden: false };
      const finding = await compareKey(pair, row);
      entry = finding.entry && JSON.parse(JSON.stringify(finding.entry));
      const { toSend, toRemove, isDirect } = finding.work;
      if (toSend.length + toRemove.length === 0) return finding;
      await new DirectSender(pair, { add: () => undefined }).carryOut(finding.work);
      // As rclone would.
      const stamp = { [STAMP_HEADER]: stampOfRun(pair, pair.run) };
      if (!isDirect && toSend.length > 0) await destination.objects.write(key, source.versions.at(-1).text, stamp);
    }
  }

  const theirs = [];
  for (let step = 0; step < 8; step++) {
    while (random.chance(0.6)) {
      if (random.chance(0.15) && source.versions.length > 0) source.purge(random.pick(source.versions).id);
      else source.put(random.chance(0.25) ? undefined : random.pick(['same', `source ${clock.now}`]));
    }
    if (editsDestination && random.chance(0.25)) {
      // An app's copy of another object bears that one's stamp.
      const stamp = random.pick([undefined, `stamp.${entry?.sent?.run}`, 'stamp', 'stamp.0123456789abcdef']);
      theirs.splice(0, isVersioned ? 0 : 1);
      theirs.push(destination.put(`app ${clock.now}`, { [STAMP_HEADER]: stamp }));
    }
    mayDie = step < 7;
    const finding = await run().catch((error) => (error.message === 'killed' ? undefined : Promise.reject(error)));
    for (const version of theirs)
      assert.ok(destination.versions.includes(version), `seed ${seed} lost ${version.text}`);
    if (!finding || theirs.length > 0) continue;
    // A marker that hid nothing can come to, under a version that has been copied. That is counted.
    const isCounted = finding.losses.some(([, , count]) => count > 0);
    const textsOn = ({ versions }) =>
      versions
        .filter(({ text }, index) => text ?? (!isCounted && versions[index - 1]?.text))
        .map(({ text }) => text ?? 'marker');
    assert.deepEqual(
      [textsOn(destination), finding.conflict],
      [textsOn(source), undefined],
      `seed ${seed}, step ${step}`,
    );
  }
}

for (const isVersioned of [false, true]) {
  const bucket = isVersioned ? 'with versions' : 'without versions';
  test(`${bucket}, a run that ends leaves the source's history, however the earlier ones were cut off`, async () => {
    for (let seed = 0; seed < 400; seed++) await scenario(seed, isVersioned, false);
  });

  test(`${bucket}, nothing that an app wrote at the destination is lost`, async () => {
    for (let seed = 0; seed < 400; seed++) await scenario(seed, isVersioned, true);
  });
}

test('the progress line has a rate and the time left', () => {
  assert.equal(
    progressLine('data', { objects: 10, bytes: 2 ** 30 }, { objects: 40, bytes: 2 ** 32 }, 100),
    'data: 10 of 40 objects, 1.0 GiB of 4.0 GiB, 10.2 MiB/s, 5 min left',
  );
});
