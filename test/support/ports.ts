import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

// Below the range that the kernel hands to outgoing connections.
const FIRST_PORT = 12_000;
const BLOCK_SIZE = 200;
const BLOCKS = 100;

const spare = [];

/** Undefined if the port is taken. */
function listenOn(port) {
  const server = createServer().listen(port, '127.0.0.1');
  return once(server, 'listening').then(
    () => server,
    () => undefined,
  );
}

/**
 * Test files run side by side, and a port looks free until its server has started, or while that is stopped. So each
 * process has blocks of its own. Listening on a block's first port is the lock, which ends with the process.
 */
async function takeBlock() {
  const offset = randomInt(BLOCKS);
  for (let tried = 0; tried < BLOCKS; tried++) {
    const first = FIRST_PORT + ((offset + tried) % BLOCKS) * BLOCK_SIZE;
    const lock = await listenOn(first);
    if (!lock) continue;
    lock.unref();
    for (let port = first + 1; port < first + BLOCK_SIZE; port++) spare.push(port);
    return;
  }
  throw new Error('every block of test ports is taken');
}

/** No other call gets it, in this process or another. */
export async function freePort() {
  for (;;) {
    if (spare.length === 0) await takeBlock();
    const [port] = spare.splice(randomInt(spare.length), 1);
    const probe = await listenOn(port);
    if (!probe) continue;
    await once(probe.close(), 'close');
    return port;
  }
}
