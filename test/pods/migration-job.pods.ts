import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { MARKER } from '../support/manifests.ts';
import { migration } from '../support/migration.ts';
import { s3Client } from '../support/s3.ts';
import { podCluster, RESTRICTED } from './support/cluster.ts';
import { startMinioPod } from './support/minio.ts';
import { NEEDS_OWN_NODE } from './support/pools.ts';

const [PODS, OBJECTS] = [3, 60];
const cluster = await podCluster();
after(() => cluster.stop());

test(
  "the Job's pods share the copy out, and the last run has nothing left to send",
  { skip: NEEDS_OWN_NODE },
  async () => {
    const [source, destination] = [await startMinioPod(cluster), await startMinioPod(cluster)];
    await cluster.namespace(RESTRICTED, 'storage');
    const s3 = s3Client(source.external.endpoint, source.keys);
    for (const bucket of ['one', 'two']) {
      await s3.write(`/${bucket}`);
      for (let index = 0; index < OBJECTS / 2; index++) await s3.write(`/${bucket}/a%20${index}`, `text ${index}`);
    }

    const moving = migration(source, destination);
    const { code, stdout: job, stderr } = await moving.run('--job', String(PODS), '--job-image', cluster.ourImage());
    assert.deepEqual([code, job.includes(MARKER)], [0, false], stderr);
    await cluster.kubectl(
      ['apply', '-f', '-'],
      `${readFileSync(join(moving.out, 'job-secret.yaml'), 'utf8')}---\n${job}`,
    );
    await cluster.kubectl([
      'wait',
      '-n',
      'storage',
      '--for=condition=Complete',
      'job/prod-migration',
      '--timeout=180s',
    ]);

    const shares = [];
    for (const { metadata } of await cluster.kube.list('Pod', 'storage'))
      shares.push(await cluster.kubectl(['logs', '-n', 'storage', metadata.name]));
    assert.equal(shares.filter((log) => /: sent [1-9]/.test(log)).length, PODS, shares.join('\n'));
    assert.equal(await destination.mcAs(destination.keys)(['cat', 's/two/a 7']), 'text 7');
    const last = await moving.run();
    assert.deepEqual(
      [last.code, /sent/.test(last.stdout), /two: 30 objects match/.test(last.stdout)],
      [0, false, true],
      last.stdout + last.stderr,
    );
  },
);
