// One key's history under random edits on both sides, runs that are cut off at any call, and writes that arrive late.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { progressLine } from '../../objects/progress.ts';
import { listedServer, runsBetween } from '../support/fakes/listed-server.ts';
import { seededRandom } from '../support/random.ts';

const STAMP = 'x-amz-meta-tenantry-migrated';

async function scenario(seed, isVersioned, backend, editsDestination) {
  const [random, clock] = [seededRandom(seed), { now: 0 }];
  const late = [];
  let mayFail = false;
  const source = listedServer(isVersioned, clock);
  const destination = listedServer(isVersioned, clock, (write) => {
    const fault = mayFail && random.chance(0.3) && random.pick(['before', 'after', 'lost', 'late']);
    if (fault === 'late') late.push(write);
    const result = fault === 'before' || fault === 'late' ? undefined : write();
    if (fault) throw new Error(fault === 'before' || fault === 'after' ? 'killed' : 'no answer');
    return result;
  });
  const runs = runsBetween(source, destination, { isVersioned, backend });

  const theirs = [];
  for (let step = 0; step < 8; step++) {
    while (random.chance(0.6)) {
      if (random.chance(0.15) && source.versions.length > 0) source.purge(random.pick(source.versions).id);
      else source.put(random.chance(0.25) ? undefined : random.pick(['same', `source ${clock.now}`]));
    }
    if (editsDestination && random.chance(0.25)) {
      // An app's copy of another object bears that one's stamp, and an object that it rewrites may keep its own.
      const own = destination.versions.at(-1)?.headers[STAMP];
      const stamp = random.pick([undefined, own, `stamp.${runs.entry?.sent?.run}`, 'stamp']);
      theirs.splice(0, isVersioned ? 0 : 1);
      theirs.push(destination.put(`app ${clock.now}`, { [STAMP]: stamp }));
    }
    mayFail = step < 7;
    const finding = await runs.run({ final: true });
    await Promise.allSettled(late.splice(0).map(async (write) => write()));
    for (const version of theirs)
      assert.ok(destination.versions.includes(version), `seed ${seed} lost ${version.text}`);
    if (theirs.length > 0) continue;
    assert.ok(mayFail || !(finding.work ?? finding.flaw), `seed ${seed} does not settle: ${finding?.flaw}`);
    if (!finding || finding.work || finding.flaw) continue;
    // A marker that hid nothing can come to, under a version that has been copied. That is counted.
    const isCounted = finding.losses.some(([, , count]) => count > 0);
    const textsOn = ({ versions }) =>
      versions
        .filter(({ text }, index) => backend === 'minio' || (text ?? (!isCounted && versions[index - 1]?.text)))
        .map(({ text }) => text ?? 'marker');
    assert.deepEqual(
      [textsOn(destination), finding.conflict],
      [textsOn(source), undefined],
      `seed ${seed}, step ${step}`,
    );
  }
}

for (const backend of ['minio', 's3']) {
  for (const isVersioned of [false, true]) {
    const bucket = `to ${backend}, ${isVersioned ? 'with' : 'without'} versions`;
    test(`${bucket}, a run that ends leaves the source's history, however the earlier ones went`, async () => {
      for (let seed = 0; seed < 300; seed++) await scenario(seed, isVersioned, backend, false);
    });

    test(`${bucket}, nothing that an app wrote at the destination is lost`, async () => {
      for (let seed = 0; seed < 300; seed++) await scenario(seed, isVersioned, backend, true);
    });
  }
}

test('the progress line has a rate and the time left', () => {
  assert.equal(
    progressLine('data', { objects: 10, bytes: 2 ** 30 }, { objects: 40, bytes: 2 ** 32 }, 100),
    'data: 10 of 40 objects, 1.0 GiB of 4.0 GiB, 10.2 MiB/s, 5 min left',
  );
});
