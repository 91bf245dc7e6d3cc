import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';

// One key takes 64 MiB and a fifth of a second, which on the main thread would stop every store's work.
const THREAD = `
  const { parentPort, workerData } = require('node:worker_threads');
  const { argon2id } = require(workerData);
  parentPort.on('message', async (options) => parentPort.postMessage(await argon2id(options)));
`;
const COST = { iterations: 1, memorySize: 64 * 1024, parallelism: 4, hashLength: 32, outputType: 'binary' };
const IDLE_MS = 5000;

const oneAtATime = pLimit(1);
let thread: Worker | undefined;
let idle: NodeJS.Timeout | undefined;

function startThread(): Worker {
  const workerData = createRequire(import.meta.url).resolve('hash-wasm');
  return new Worker(THREAD, { eval: true, workerData, execArgv: [] });
}

function endThread(): void {
  void thread?.terminate();
  thread = undefined;
}

export function argon2Key(password: string, salt: Buffer): Promise<Buffer> {
  return oneAtATime(async () => {
    clearTimeout(idle);
    thread ??= startThread();
    thread.ref();
    // The salt is copied, or the whole reply that it is a slice of would be sent to the thread.
    thread.postMessage({ password, salt: Uint8Array.from(salt), ...COST });
    try {
      const [key] = (await once(thread, 'message')) as [Uint8Array];
      thread.unref();
      idle = setTimeout(endThread, IDLE_MS).unref();
      return Buffer.from(key);
    } catch (error) {
      endThread();
      throw error;
    }
  });
}
