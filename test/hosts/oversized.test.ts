// Each program has a heap far too small for the parsed input, so a refusal shows that it was never built.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { callFunction, FILES, GRPC_MESSAGES, HOOK_BODIES, postHook } from '../support/samples/oversized.ts';
import { CLI, run, startTenantry, stopAll, tempFile } from '../support/processes.ts';

const SMALL_HEAP = ['--max-old-space-size=170'];
after(stopAll);

test('validate refuses each oversized file in a few lines', async () => {
  for (const [title, make] of Object.entries(FILES)) {
    const { code, stderr } = await run(process.execPath, [
      ...SMALL_HEAP,
      CLI,
      'validate',
      tempFile('large.yaml', make()),
    ]);
    assert.deepEqual(
      [code, stderr.length < 1000, /^\S+large.yaml:/.test(stderr)],
      [1, true, true],
      `${title}: ${stderr.slice(0, 300)}`,
    );
  }
});

test('the hooks refuse each oversized request, and go on serving', async () => {
  const { url } = await startTenantry(['serve'], {}, SMALL_HEAP);
  for (const [title, make] of Object.entries(HOOK_BODIES))
    assert.match(
      await postHook(url, make()),
      title.includes('just fewer') ? /^400 .{0,100}$/ : /^413 .*the limit of.{0,50}$/,
      title,
    );
});

test('the function refuses each oversized request, and goes on serving', async () => {
  const { url } = await startTenantry(['function', '--insecure'], {}, SMALL_HEAP);
  for (const [title, make] of Object.entries(GRPC_MESSAGES))
    assert.match(await callFunction(url, make()), /^8 .{0,100}(the limit of|larger than max).{0,50}$/, title);
  assert.match(await callFunction(url, Buffer.alloc(0)), /^0 /);
});
