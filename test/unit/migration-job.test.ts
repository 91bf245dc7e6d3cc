import assert from 'node:assert/strict';
import { chmodSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import { test } from 'node:test';
import { jobFor } from '../../cli/migration/objects/job.ts';
import { run, tempFile } from '../support/processes.ts';

test("the Job's script goes on after a bucket fails, and fails itself unless names were accepted as lost", async () => {
  const rclone = tempFile('rclone', '#!/bin/sh\necho "$2"; [ "$2" != from0:one ]');
  chmodSync(rclone, 0o755);
  const objects = { keys: { accessKey: 'id', secretKey: 'secret' } };
  const pairs = ['one', 'two'].map((name) => ({ name, stamp: 'stamp', source: objects, destination: objects }));
  const backend = { endpoint: 'http://127.0.0.1:1', region: 'us-east-1' };
  for (const hasLostNames of [false, true]) {
    const { job } = jobFor(pairs, [backend, backend], { name: 'job', pods: 1, transfers: 1, hasLostNames });
    const [shell, ...args] = job.spec.template.spec.containers[0].command;
    const { code, stdout } = await run(shell, args, { env: { PATH: dirname(rclone) + delimiter + process.env.PATH } });
    assert.deepEqual([code, stdout], [hasLostNames ? 0 : 1, 'from0:one\nfrom0:two\n']);
  }
});
