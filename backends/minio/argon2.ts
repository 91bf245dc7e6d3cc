import { once } from 'node:events';
import type { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';

// One key takes 64 MiB and a fifth of a second, which on the main thread would stop every store's work.
const THREAD = new URL('./argon2-thread.js', import.meta.url);
const COST = { iterations: 1, memorySize: 64 * 1024, parallelism: 4, hashLength: 32, outputType: 'binary' };
const IDLE_MS = 5000;

const oneAtATime = pLimit(1);
let thread: Worker | undefined;
let idle: NodeJS.Timeout | undefined;

function endThread(): void {
  void thread?.terminate();
  thread = undefined;
}

export function argon2Key(password: string, salt: Buffer): Promise<Buffer> {
  return oneAtATime(async () => {
    clearTimeout(idle);
    // Loaded only now, since few commands need a thread.
    const { Worker } = process.getBuiltinModule('node:worker_threads');
    thread ??= new Worker(THREAD, { execArgv: [] });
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
