// Gives the planned versions their turns, counts what came of them, and stops when going on would do harm or no good.
import pLimit from 'p-limit';
import { forEach } from '../../concurrency/in-flight.ts';
import { checksumsIn } from '../../objects/headers.ts';
import { Pace } from '../../objects/pace.ts';
import { partCountIn } from '../../objects/parts.ts';
import { Progress } from '../../objects/progress.ts';
import { Spool } from '../../objects/spool.ts';
import { hasId } from '../../objects/versions.ts';
import { addTo, nothing, type Problem } from '../moved.ts';
import { isOfRemote, MOST_REMOTE_FAULTS } from '../read-faults.ts';
import { prepare, writeAndProve, type DrainFault, type Outcome } from './attempt.ts';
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

const isFailedProof = (outcome: Outcome): boolean =>
  typeof outcome === 'object' && (outcome.cause === 'differs' || outcome.cause === 'unproved');

export class Rewriter {
  readonly rewritten = nothing();
  readonly problems = new Spool<Problem<DrainFault>>();
  /** Why nothing more is rewritten. */
  stoppedBy: 'proof' | 'faults' | undefined;
  readonly #run: Run;
  readonly #onFailedProof: (problem: Problem<DrainFault>) => void;
  readonly #pace: Pace;
  readonly #large = pLimit(LARGE_AT_ONCE);
  readonly #unproved = pLimit(1);
  readonly #provedShapes = new Set<string>();
  #faultsInARow = 0;

  constructor(run: Run, onFailedProof: (problem: Problem<DrainFault>) => void) {
    this.#run = run;
    this.#onFailedProof = onFailedProof;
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
    await forEach(bucket.plan.entries(), this.#run.options.transfers, async ({ versions }) => {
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
    const problem = { bucket, key, versionId: id, ...outcome };
    this.problems.add(problem);
    if (isFailedProof(outcome)) this.#onFailedProof(problem);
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
    const look = (): Promise<Rewrite | undefined> =>
      prepare(this.#run, bucket, version, isOneRequest ? () => Promise.resolve() : pass);

    const rewrite = await look();
    if (!rewrite || this.#provedShapes.has(shapeOf(rewrite))) return this.#attempt(rewrite);
    // The first of each shape goes alone, so that a server which gets that shape wrong does so once.
    const alone = await this.#unproved(async () =>
      this.#provedShapes.has(shapeOf(rewrite)) ? undefined : this.#attempt(await look()),
    );
    return alone ?? this.#attempt(await look());
  }

  async #attempt(rewrite: Rewrite | undefined): Promise<Outcome> {
    if (!rewrite || this.stoppedBy) return 'skipped';
    const outcome = await writeAndProve(this.#run.tier.name, rewrite);
    if (outcome === 'rewritten') this.#provedShapes.add(shapeOf(rewrite));
    else if (isFailedProof(outcome)) this.stoppedBy = 'proof';
    return outcome;
  }
}
