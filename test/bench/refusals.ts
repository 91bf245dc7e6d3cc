import assert from 'node:assert/strict';
import { callFunction, FILES, GRPC_MESSAGES, HOOK_BODIES, postHook } from '../support/samples/oversized.ts';
import { CLI, run, startTenantry, tempFile } from '../support/processes.ts';
import { duration, peakMegabytes, timed } from './measure.ts';

const REPORT_MEMORY = `data:text/javascript,process.on('exit',()=>console.log('peak',process.resourceUsage().maxRSS))`;

function row(work, ms, megabytes) {
  const measured = `${duration(ms)}, ${megabytes.toFixed(0)} MB`;
  return { work, measured, target: '2 s, 256 MB', met: ms < 2000 && megabytes < 256 };
}

async function* toServer(args, inputs, send) {
  for (const [title, make] of Object.entries(inputs)) {
    const [server, input] = [await startTenantry(args), Buffer.from(make())];
    const ms = await timed(async () => assert.doesNotMatch(await send(server.url, input), /^(200|0) /));
    yield row(`\`${args[0]}\`: ${title}`, ms, peakMegabytes(server));
    await server.stop();
  }
}

export async function* refusals() {
  for (const [title, make] of Object.entries(FILES)) {
    const file = tempFile('large.yaml', make());
    let result;
    const ms = await timed(
      async () => (result = await run(process.execPath, ['--import', REPORT_MEMORY, CLI, 'validate', file])),
    );
    assert.equal(result.code, 1, title);
    yield row(`\`validate\`: ${title}`, ms, (Number(/peak (\d+)/.exec(result.stdout)[1]) * 1024) / 1e6);
  }
  yield* toServer(['serve'], HOOK_BODIES, postHook);
  yield* toServer(['function', '--insecure'], GRPC_MESSAGES, callFunction);
}
