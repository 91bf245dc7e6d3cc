import { randomBytes, randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent } from 'undici';
import { s3Client } from '../../support/s3.ts';

const TIMEOUT_MS = 10_000;
const PAUSE_MS = 250;
/** RustFS keeps a small object inside its metadata, and a large one in files of its own. */
const SIZES = [1024, 1024, 1024, 512 * 1024];

/** A client that writes an object, reads it back and reads an earlier one, round after round. */
export class Traffic {
  /** The content of every object whose write was acknowledged. */
  acknowledged = new Map();
  #seen = { rounds: 0, failures: {}, wrong: [], longestGapMs: 0 };
  #lastSuccess = performance.now();
  #clients;
  #bucket;
  #isStopping = false;
  #running;

  /** It knows every CA in `ca`, and turns to the other scheme when one gets no answer. */
  constructor(address, keys, ca, bucket) {
    // No connection is kept, so that every request goes through the Service to any of the servers.
    const limits = { headersTimeout: TIMEOUT_MS, bodyTimeout: TIMEOUT_MS, connect: { ca, timeout: TIMEOUT_MS } };
    const agent = new Agent({ pipelining: 0, ...limits });
    this.#clients = ['https', 'http'].map((scheme) => s3Client(`${scheme}://${address}`, keys, undefined, agent));
    this.#bucket = bucket;
    this.#running = this.#run();
  }

  /** Waits for `rounds` more good rounds, so that a gap has ended. Resolves to what was seen since the last report. */
  async report(rounds = 10) {
    const [goal, deadline] = [this.#seen.rounds + rounds, Date.now() + 300_000];
    while (this.#seen.rounds < goal) {
      if (Date.now() > deadline) throw new Error(`the service is not back: ${JSON.stringify(this.#seen)}`);
      await sleep(PAUSE_MS);
    }
    const seen = this.#seen;
    this.#seen = { rounds: 0, failures: {}, wrong: [], longestGapMs: 0 };
    return seen;
  }

  async stop() {
    this.#isStopping = true;
    await this.#running;
  }

  async #run() {
    for (let round = 0; !this.#isStopping; round++) {
      try {
        await this.#round(`object-${round}`, randomBytes(SIZES[round % SIZES.length] / 2).toString('hex'));
        const now = performance.now();
        this.#seen.longestGapMs = Math.max(this.#seen.longestGapMs, now - this.#lastSuccess);
        this.#seen.rounds++;
        this.#lastSuccess = now;
      } catch (error) {
        const kind = error.code ?? error.message;
        this.#seen.failures[kind] = (this.#seen.failures[kind] ?? 0) + 1;
      }
      await sleep(this.pauseMs ?? PAUSE_MS);
    }
  }

  async #round(name, content) {
    const { status, text } = await this.#send('PUT', name, content);
    if (status !== 200) throw refusal('PUT', status, text);
    this.acknowledged.set(name, content);
    await this.#check(name);
    await this.#check([...this.acknowledged.keys()][randomInt(this.acknowledged.size)]);
  }

  /** An error is a gap in service. "Not found", or other content, is a wrong answer. */
  async #check(name) {
    const { status, text } = await this.#send('GET', name);
    if (status === 200 && text === this.acknowledged.get(name)) return;
    const error = refusal('GET', status, text);
    if (status === 200 || status === 404)
      this.#seen.wrong.push(`${new Date().toISOString()} ${name}: ${error.message}`);
    throw error;
  }

  async #send(method, name, content) {
    const [first, second] = this.#clients;
    const path = `/${this.#bucket}/${name}`;
    try {
      return await first.send(method, path, content);
    } catch (error) {
      if (/TIMEOUT/.test(error.code)) throw error;
      const reply = await second.send(method, path, content).catch(() => undefined);
      if (reply?.status !== 200 && reply?.status !== 404) throw error;
      this.#clients.reverse();
      return reply;
    }
  }
}

function refusal(method, status, text) {
  return new Error(`${method} ${status} ${/<Code>(\w+)</.exec(text)?.[1] ?? ''}`.trim());
}
