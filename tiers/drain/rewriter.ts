// Gives the planned versions their turns, counts what came of them, and stops when going on would do harm or no good.
import pLimit, { type LimitFunction } from 'p-limit';
import { forEach } from '../../concurrency/in-flight.ts';
import { checksumsIn } from '../../objects/headers.ts';
import { Pace } from '../../objects/pace.ts';
import { partCountIn } from '../../objects/parts.ts';
import { Progress } from '../../objects/progress.ts';
import { Spool } from '../../objects/spool.ts';
import { hasId } from '../../objects/versions.ts';
import { addTo, nothing, type Problem } from '../moved.ts';
import { isOfRemote, MOST_REMOTE_FAULTS } from '../read-faults.ts';
import { outcomeOf, prepare, send, type DrainFault, type Outcome, type Sent } from './attempt.ts';
import type { Rewrite } from './rewrite.ts';
import type { Run } from './run.ts';
import type { BucketSurvey, Planned } from './survey.ts';
import { encryptionAfter, mustReplaceMetadata, wayOf } from './ways.ts';

const LARGE_BYTES = 4 * 2 ** 20;
/** This bounds the memory that relays take, and how long the readers of a key wait for its copy. */
const LARGE_AT_ONCE = 2;

/** Rewrites of one shape are alike to the server. */
function shapeOf(rewrite: Rewrite): string {
  const { bucket, headers, tags, version } = rewrite;
  const traits = [
    hasId(version),
    partCountIn(version.etag) > 0,
    Object.keys(tags).length > 0,
    mustReplaceMetadata(rewrite),
  ];
  return [
    wayOf(rewrite),
    bucket.versioning,
    encryptionAfter(rewrite),
    ...Object.keys(checksumsIn(headers)),
    ...traits,
  ].join();
}

export class Rewriter {
  readonly rewritten = nothing();
  readonly problems = new Spool<Problem<DrainFault>>();
  /** Why nothing more is rewritten. */
  stoppedBy: 'proof' | 'faults' | undefined;
  readonly #run: Run;
  readonly #pace: Pace;
  readonly #transfers: LimitFunction;
  readonly #large = pLimit(LARGE_AT_ONCE);
  readonly #unproved = pLimit(1);
  readonly #provedShapes = new Set<string>();
  #faultsInARow = 0;

  constructor(run: Run) {
    this.#run = run;
    this.#transfers = pLimit(run.options.transfers);
    this.#pace = new Pace(run.options.bwlimit);
  }

  /** For a key whose history, in the last list, is not as it was. */
  noteDisorder(problem: Problem<DrainFault>): void {
    this.problems.add(problem);
    this.stoppedBy = 'proof';
  }

  /** A key's versions go one by one, since each takes the key's lock. */
  async drain(bucket: BucketSurvey): Promise<void> {
    const progress = new Progress(bucket.name, bucket.toRewrite);
    await forEach(bucket.plan.entries(), 2 * this.#run.options.transfers, async ({ versions }) => {
      for (const version of versions) {
        const turn = (): Promise<Outcome> =>
          this.#turn(bucket, version, progress).catch((error: unknown) => this.#unanswered(error));
        this.#note(bucket.name, version, await (version.size > LARGE_BYTES ? this.#large(turn) : turn()));
        progress.add(1, 0);
      }
    }).finally(() => progress.end());
  }

  #note(bucket: string, { key, id, size }: Planned, outcome: Outcome): void {
    if (outcome === 'skipped') return;
    if (outcome === 'rewritten') {
      this.#faultsInARow = 0;
      return addTo(this.rewritten, size);
    }
    this.problems.add({ bucket, key, versionId: id, ...outcome });
    if (isOfRemote(outcome.cause)) this.#countFault();
  }

  #countFault(): void {
    if (++this.#faultsInARow >= MOST_REMOTE_FAULTS) this.stoppedBy ??= 'faults';
  }

  /** The server itself did not answer a look, and may not answer the next either. */
  #unanswered(error: unknown): Outcome {
    this.#countFault();
    return { cause: 'failed', message: (error as Error).message };
  }

  async #turn(bucket: BucketSurvey, version: Planned, progress: Progress): Promise<Outcome> {
    if (this.stoppedBy) return 'skipped';
    const pass = (bytes: number): Promise<void> => {
      progress.add(0, bytes);
      return this.#pace.pass(bytes);
    };
    // What goes in one request waits for --bwlimit first, so that the look at it is fresh when it starts.
    const isOneRequest = partCountIn(version.etag) === 0 && version.size <= this.#run.rules.mostCopyBytes;
    if (isOneRequest) await pass(version.size);
    const look = async (): Promise<Rewrite | undefined> => {
      const rewrite = await prepare(this.#run, bucket, version, isOneRequest ? () => Promise.resolve() : pass);
      return this.stoppedBy ? undefined : rewrite;
    };

    // A proof takes no place among the transfers, so the server is kept busy with copies.
    const sent = await this.#transfers(() => this.#send(look));
    return 'outcome' in sent ? sent.outcome : this.#prove(sent);
  }

  /** The first rewrite of each shape goes alone and is proved at once, so a server that gets it wrong does so once. */
  async #send(look: () => Promise<Rewrite | undefined>): Promise<Sent | { outcome: Outcome }> {
    const rewrite = await look();
    if (!rewrite) return { outcome: 'skipped' };
    const shape = shapeOf(rewrite);
    if (this.#provedShapes.has(shape)) return send(rewrite);
    const outcome = await this.#unproved(async () =>
      this.#provedShapes.has(shape) ? undefined : this.#tryShape(look),
    );
    return outcome ? { outcome } : this.#send(look);
  }

  async #tryShape(look: () => Promise<Rewrite | undefined>): Promise<Outcome> {
    const rewrite = await look();
    if (!rewrite) return 'skipped';
    const outcome = await this.#prove(await send(rewrite));
    if (outcome === 'rewritten') this.#provedShapes.add(shapeOf(rewrite));
    return outcome;
  }

  async #prove(sent: Sent): Promise<Outcome> {
    const outcome = await outcomeOf(this.#run.tier.name, sent);
    if (typeof outcome === 'object' && outcome.cause === 'differs') this.stoppedBy = 'proof';
    return outcome;
  }
}
