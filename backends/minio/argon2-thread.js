// JavaScript, because a thread has no TypeScript loader when the tests run from source.
import { parentPort } from 'node:worker_threads';
import { argon2id } from 'hash-wasm';

parentPort.on('message', async (options) => parentPort.postMessage(await argon2id(options)));
