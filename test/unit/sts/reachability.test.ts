import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { Reachability } from '../../../sts/reachability.ts';
import { Sessions } from '../../../sts/sessions.ts';
import { stsCheck } from '../../../worker/stores/sts-check.ts';
import { freePort } from '../../support/ports.ts';
import { eventually } from '../../support/processes.ts';

async function serve(t, handle, port = 0) {
  const server = createServer(handle).listen(port, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test('a key is not Ready until tenantry sts has reached its store, and one that hangs holds up no other', async (t) => {
  const [sessions, port, refuse] = [
    new Sessions(60_000),
    await freePort(),
    (_request, reply) => reply.writeHead(403).end(),
  ];
  const reach = new Reachability((server) => sessions.answers(server));
  const servers = [
    { account: 'up', endpoint: await serve(t, refuse) },
    { account: 'hung', endpoint: await serve(t, () => undefined) },
    { account: 'down', endpoint: `http://127.0.0.1:${port}` },
  ];
  const endpoint = await serve(t, async (_request, reply) =>
    reply.end(
      JSON.stringify({ namespace: 'keys', watched: [], mayReviewTokens: true, reaches: await reach.of(servers) }),
    ),
  );
  const check = stsCheck({ endpoint, namespace: 'keys' });
  const becomes = (account, expected) =>
    eventually(async () => assert.equal(await check('team', account).catch(({ reason }) => reason), expected));

  await becomes('up', undefined);
  await becomes('hung', 'Progressing');
  await becomes('down', 'WaitingForSts');
  await serve(t, refuse, port);
  await becomes('down', undefined);
});
