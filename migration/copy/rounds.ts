// The rounds of one bucket in one run: each does what the last comparison found, and compares again.
import { appendFileSync } from 'node:fs';
import { pMapIterable } from 'p-map';
import { counted } from '../../schemas/values/counted.ts';
import { printable } from '../../text/terminal.ts';
import { UserError } from '../../failures/user-error.ts';
import { Comparison, READ_AHEAD } from '../compare/comparison.ts';
import { Progress } from '../../objects/progress.ts';
import { Spool } from '../../objects/spool.ts';
import type { Outcome, KeyWork } from '../compare/finding.ts';
import { type BucketMove } from '../bucket-move.ts';

/** What failed, changed meanwhile or arrived wrong gets two more tries. */
const MOST_COPIES = 3;
/** Tags and locks go on in the round after their version is proved. */
const MOST_ROUNDS = MOST_COPIES + 2;

/** If `sends` is false, no object is sent: only deletions, tags and locks are done. */
async function carryOut(
  { pair, comparison, sender }: BucketMove,
  sends: boolean,
  log: string,
): Promise<Spool<Outcome>> {
  const progress = new Progress(pair.name, sends ? comparison.toSend : { objects: 0, bytes: 0 });
  const outcomes = new Spool<Outcome>();
  const forKey = (work: KeyWork): Promise<Outcome> => sender.carryOut(sends ? work : { ...work, toSend: [] }, progress);
  const pace = { concurrency: pair.transfers, backpressure: READ_AHEAD };
  try {
    for await (const outcome of pMapIterable(comparison.work.entries(), forKey, pace)) {
      outcomes.add(outcome);
      const line = outcome.error && `${new Date().toISOString()} ${pair.name}/${outcome.key}: ${outcome.error}`;
      if (line) appendFileSync(log, `${printable(line)}\n`);
    }
  } finally {
    progress.end();
  }
  if (sends)
    console.log(`${pair.name}: sent ${counted(progress.done.objects, 'object')} in ${progress.seconds.toFixed(1)} s`);
  return outcomes;
}

/** `log` is the file that gets why an object was not sent. */
export async function runRounds(move: BucketMove, log: string, beforeSending?: () => Promise<void>): Promise<void> {
  for (let round = 0; ; round++) {
    const { pair, comparison, sender } = move;
    move.read += comparison.read;
    pair.journal.save(comparison.entries);
    const sends = round < MOST_COPIES && comparison.toSend.objects > 0;
    const areLossesAccepted = comparison.losses.beyond(pair.acceptLoss).length === 0;
    const mayMend = sends || comparison.hasOtherWork || (comparison.flaws > 0 && round < MOST_COPIES);
    if (sender.isStopped) throw new UserError('The run was stopped.');
    if (!areLossesAccepted || round >= MOST_ROUNDS || !mayMend) return;
    if (sends) await beforeSending?.();
    move.comparison = await Comparison.of(pair, await carryOut(move, sends, log));
  }
}
