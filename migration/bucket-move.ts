import { asFailure } from '../failures/failure.ts';
import type { BucketEntry } from '../schemas/kinds/bucket/bucket.ts';
import { counted } from '../schemas/values/counted.ts';
import { UserError } from '../failures/user-error.ts';
import type { BucketRecord } from './state/folder.ts';
import { holdSettings, restoreSettings } from './copy/held-settings.ts';
import { Comparison } from './compare/comparison.ts';
import { runRounds } from './copy/rounds.ts';
import type { CountVerdict } from '../objects/counts.ts';
import { demandRights } from './compare/originals.ts';
import type { BucketPair } from './bucket-pair.ts';
import { placeOf } from './state/places.ts';
import { pairOf, type RunContext } from './pairing.ts';
import { Sender } from './copy/sender.ts';

/** To delete so many copies, and leave none, is more likely a source that was wiped than an app's doing. */
const MANY = 100;

/** The objects of one bucket, on their way. */
export class BucketMove {
  readonly entry: BucketEntry;
  readonly pair: BucketPair;
  readonly sender: Sender;
  readonly firstComparison: Comparison;
  /** The latest comparison. */
  comparison: Comparison;
  /** Objects whose bytes were compared, in all rounds. */
  read = 0;
  /** What the source's own count says of its lists. */
  count: CountVerdict | undefined;
  /** The source was written to after the latest comparison. */
  wasWrittenLate = false;
  /** The destination has the bucket's quota, and has not measured the bucket yet. */
  refusesUploads = false;
  readonly #context: RunContext;

  private constructor(entry: BucketEntry, pair: BucketPair, comparison: Comparison, context: RunContext) {
    this.entry = entry;
    this.pair = pair;
    this.sender = new Sender(pair);
    this.firstComparison = this.comparison = comparison;
    this.#context = context;
  }

  /** Throws if the bucket cannot be read, or is someone else's at the destination. Writes nothing. */
  static async survey(entry: BucketEntry, context: RunContext): Promise<BucketMove> {
    const pair = await pairOf(entry, context);
    try {
      await demandRights(pair);
      return new BucketMove(entry, pair, await Comparison.of(pair), context);
    } catch (error) {
      if (asFailure(error).reason !== 'AccessDenied') throw error;
      throw new UserError(`bucket ${pair.name} cannot be listed, with its versions: use keys that may read everything`);
    }
  }

  get record(): BucketRecord {
    return (this.#context.state.buckets[this.pair.name] ??= {});
  }

  /** Whether a final run has ended well, this run included. `pair.cutsOver` says how things stood when the run began. */
  get wasCutOver(): boolean {
    return this.#context.state.buckets[this.pair.name]?.wasCutOver === true;
  }

  /** The source has been written to since this run first listed it. */
  get isStillWritten(): boolean {
    return this.wasWrittenLate || this.comparison.newestAt > this.firstComparison.newestAt;
  }

  /** Until a final run has ended well, no app has a reason to change a copy. */
  get changedTooEarly(): number {
    const { written, deleted } = this.comparison.changedThere;
    return this.pair.final && !this.wasCutOver && !this.pair.isWayBack ? written.count + deleted.count : 0;
  }

  /** What was found since the first comparison may be a loss that nobody has accepted. */
  get isProved(): boolean {
    return this.comparison.differing.count === 0 && this.comparison.losses.beyond(this.pair.acceptLoss).length === 0;
  }

  /** Whether the bucket's apps may use the destination from now on. */
  get hasArrived(): boolean {
    const isAgreed =
      this.comparison.conflicts.count + this.changedTooEarly === 0 || this.pair.acceptLoss.includes('conflicts');
    return this.pair.final === true && this.isProved && !this.isStillWritten && !this.refusesUploads && isAgreed;
  }

  /** A source that is cleared after the move must not take the only copies with it. */
  refuseDoubtfulDeletions(): void {
    const { name, final, followDeletions, acceptLoss } = this.pair;
    const { deleted, objects, isInUse } = this.comparison;
    if (!final || followDeletions || acceptLoss.includes('deletions') || deleted === 0) return;
    if (this.wasCutOver ? isInUse || objects === 0 : objects === 0 && deleted >= MANY)
      throw new UserError(
        `bucket ${name}: the source has deleted ${counted(deleted, 'object')}, and ${objects === 0 ? 'is empty now' : 'the destination is in use'}. Nothing was written. ` +
          'Pass --accept-loss deletions to keep the copies, or --follow-deletions to delete them.',
      );
  }

  /**
   * Runs before the bucket is made: where its id is its name, it could later pass for a deleted bucket of that
   * name.
   */
  forgetEarlierBucket(): void {
    if (!this.pair.isNew) return;
    this.pair.journal.forget();
    delete this.#context.state.buckets[this.pair.name];
  }

  /** Opens the destination's bucket for writing, once it exists. */
  async open(): Promise<void> {
    const [{ name, journal }, { from, to, state }] = [this.pair, this.#context];
    const [{ place }, destination] = await Promise.all([placeOf(name, from, to), to.objectsOf(name, true)]);
    if (this.record.place !== place) {
      if (!journal.exists) journal.forget();
      state.buckets[name] = { place };
      this.#context.save();
    }
    this.pair.destination = destination;
  }

  holdSettings(): Promise<void> {
    const { pair, record, comparison } = this;
    return holdSettings(this.#context.to, pair.name, record, comparison.sendsHistory, this.#context.save);
  }

  async copyAndProve(): Promise<void> {
    try {
      await runRounds(this, this.#context.folder.pathOf('copy.log'), () => this.holdSettings());
    } finally {
      await restoreSettings(this.#context.to, this.pair.name, this.record, this.#context.save);
    }
  }
}
