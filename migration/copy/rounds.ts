import { appendFileSync } from 'node:fs';
import { pMapIterable } from 'p-map';
import { counted } from '../../schemas/values/counted.ts';
import { printable } from '../../text/terminal.ts';
import { UserError } from '../../failures/user-error.ts';
import { Comparison, READ_AHEAD } from '../compare/comparison.ts';
import type { BucketPair } from '../bucket-pair.ts';
import { Progress } from '../../objects/progress.ts';
import { Sender } from './sender.ts';
import { Spool } from '../../objects/spool.ts';
import type { Outcome } from '../compare/finding.ts';

/** What failed, changed meanwhile or arrived wrong gets two more tries. */
const MOST_COPIES = 3;
/** Tags and locks go on in the round after their version is proved. */
const MOST_ROUNDS = MOST_COPIES + 2;

/** The rounds of one bucket in one run: each does what the last comparison found, and compares again. */
export class CopyRounds {
  /** The latest comparison. */
  comparison: Comparison;
  /** Objects whose bytes were compared, in all rounds. */
  read = 0;
  readonly #pair: BucketPair;
  readonly #sender: Sender;
  readonly #log: string;

  /** `log` is the file that gets why an object was not sent. */
  constructor(pair: BucketPair, comparison: Comparison, log: string) {
    this.#pair = pair;
    this.comparison = comparison;
    this.#sender = new Sender(pair);
    this.#log = log;
  }

  stop(): void {
    this.#sender.isStopped = true;
  }

  async run(beforeSending: () => Promise<void>): Promise<void> {
    const pair = this.#pair;
    for (let round = 0; ; round++) {
      const { comparison } = this;
      this.read += comparison.read;
      pair.journal.save(comparison.entries);
      const sends = round < MOST_COPIES && comparison.toSend.objects > 0;
      const areLossesAccepted = comparison.losses.beyond(pair.acceptLoss).length === 0;
      const mayMend = sends || comparison.hasOtherWork || (comparison.flaws > 0 && round < MOST_COPIES);
      if (this.#sender.isStopped) throw new UserError('The run was stopped.');
      if (!areLossesAccepted || round >= MOST_ROUNDS || !mayMend) return;
      if (sends) await beforeSending();
      this.comparison = await Comparison.of(pair, await this.#carryOut(sends));
    }
  }

  /** If `sends` is false, no object is sent: only deletions, tags and locks are done. */
  async #carryOut(sends: boolean): Promise<Spool<Outcome>> {
    const [{ name, transfers }, { toSend, work }] = [this.#pair, this.comparison];
    const progress = new Progress(name, sends ? toSend : { objects: 0, bytes: 0 });
    const outcomes = new Spool<Outcome>();
    const all = pMapIterable(
      work.entries(),
      (one) => this.#sender.carryOut(sends ? one : { ...one, toSend: [] }, progress),
      {
        concurrency: transfers,
        backpressure: READ_AHEAD,
      },
    );
    try {
      for await (const outcome of all) {
        outcomes.add(outcome);
        const line = outcome.error && `${new Date().toISOString()} ${name}/${outcome.key}: ${outcome.error}`;
        if (line) appendFileSync(this.#log, `${printable(line)}\n`);
      }
    } finally {
      progress.end();
    }
    if (sends)
      console.log(`${name}: sent ${counted(progress.done.objects, 'object')} in ${progress.seconds.toFixed(1)} s`);
    return outcomes;
  }
}
