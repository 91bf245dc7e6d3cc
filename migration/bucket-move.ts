import { asFailure } from '../failures/failure.ts';
import type { BucketEntry } from '../schemas/kinds/bucket/bucket.ts';
import { counted } from '../schemas/values/counted.ts';
import { UserError } from '../failures/user-error.ts';
import type { BucketRecord } from './state/folder.ts';
import { holdSettings, restoreSettings } from './copy/held-settings.ts';
import { Comparison } from './compare/comparison.ts';
import { CopyRounds } from './copy/rounds.ts';
import { checkCount, WHY_UNSEEN, type CountVerdict, type Listed } from '../objects/counts.ts';
import { checkedHistories, listedHistories } from '../objects/histories.ts';
import { demandRights } from './compare/originals.ts';
import type { BucketPair } from './bucket-pair.ts';
import { placeOf } from './state/places.ts';
import { isAccepted } from './losses.ts';
import { pairOf, type RunContext } from './pairing.ts';

/** To delete so many copies, and leave none, is more likely a source that was wiped than an app's doing. */
const MANY = 100;

function waitFor(bucket: string, { unseen }: CountVerdict, withinMs: number): string {
  const why =
    unseen === 'notCountedYet' ? ". It takes 17 rounds of MinIO's scanner, by default a minute or more each" : '';
  return `${bucket}: waiting up to ${Math.ceil(withinMs / 1000)} s for the source's count${why}`;
}

/** The objects of one bucket, on their way. */
export class BucketMove {
  readonly entry: BucketEntry;
  readonly pair: BucketPair;
  readonly rounds: CopyRounds;
  /** What the source's own count says of its lists. */
  count: CountVerdict | undefined;
  readonly #context: RunContext;
  readonly #first: Comparison;
  readonly #startedAt: number;
  #wasWrittenLate = false;

  private constructor(
    entry: BucketEntry,
    pair: BucketPair,
    comparison: Comparison,
    context: RunContext,
    startedAt: number,
  ) {
    this.entry = entry;
    this.pair = pair;
    this.rounds = new CopyRounds(pair, comparison, context.folder.pathOf('copy.log'));
    this.#first = comparison;
    this.#context = context;
    this.#startedAt = startedAt;
  }

  /** Throws if the bucket cannot be read, or is someone else's at the destination. Writes nothing. */
  static async survey(entry: BucketEntry, context: RunContext): Promise<BucketMove> {
    const pair = await pairOf(entry, context);
    try {
      await demandRights(pair);
      const startedAt = Date.now();
      return new BucketMove(entry, pair, await Comparison.of(pair), context, startedAt);
    } catch (error) {
      if (asFailure(error).reason !== 'AccessDenied') throw error;
      throw new UserError(`bucket ${pair.name} cannot be listed, with its versions: use keys that may read everything`);
    }
  }

  /** The latest comparison. */
  get comparison(): Comparison {
    return this.rounds.comparison;
  }

  get record(): BucketRecord {
    return (this.#context.state.buckets[this.pair.name] ??= {});
  }

  /** The source has been written to since this run first listed it. */
  get isStillWritten(): boolean {
    return this.#wasWrittenLate || this.comparison.newestAt > this.#first.newestAt;
  }

  /** Until a final run has ended well, no app has a reason to change a copy. */
  get changedTooEarly(): number {
    const { written, deleted } = this.comparison.changedThere;
    const wasCutOver = this.#context.state.buckets[this.pair.name]?.wasCutOver;
    return this.pair.final && !wasCutOver && !this.pair.isWayBack ? written.count + deleted.count : 0;
  }

  /** What was found since the first comparison may be a loss that nobody has accepted. */
  get isProved(): boolean {
    return this.comparison.differing.count === 0 && this.comparison.losses.beyond(this.pair.acceptLoss).length === 0;
  }

  /** Whether the bucket's apps may use the destination from now on. */
  get hasArrived(): boolean {
    const isAgreed =
      this.comparison.conflicts.count + this.changedTooEarly === 0 || this.pair.acceptLoss.includes('conflicts');
    return this.pair.final === true && this.isProved && !this.isStillWritten && isAgreed;
  }

  /** A source that is cleared after the move must not take the only copies with it. */
  refuseDoubtfulDeletions(): void {
    const { name, final, followDeletions, acceptLoss } = this.pair;
    const { deleted, objects, isInUse } = this.comparison;
    if (!final || followDeletions || acceptLoss.includes('deletions') || deleted === 0) return;
    const wasCutOver = this.#context.state.buckets[name]?.wasCutOver;
    if (wasCutOver ? isInUse || objects === 0 : objects === 0 && deleted >= MANY)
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
    const { place } = await placeOf(name, from, to);
    if (this.record.place !== place) {
      if (!journal.exists) journal.forget();
      state.buckets[name] = { place };
      this.#context.save();
    }
    this.pair.destination = await to.objectsOf(name, true);
  }

  holdSettings(): Promise<void> {
    const { pair, record, comparison } = this;
    return holdSettings(this.#context.to, pair.name, record, comparison.sendsHistory, () => this.#context.save());
  }

  async copyAndProve(): Promise<void> {
    const { to } = this.#context;
    try {
      await this.rounds.run(() => this.holdSettings());
    } finally {
      await restoreSettings(to, this.pair.name, this.record, () => this.#context.save());
    }
  }

  get #listed(): Listed {
    const [first, last] = [this.#first, this.comparison];
    const names = Math.max(...[first, last].map(({ names }) => names.listed + names.hidden));
    return { names, left: first.names.left, startedAt: this.#startedAt, newestAt: last.newestAt };
  }

  /** Before the first write of a final run: no wait would help if the source never counts what it hides. */
  async foreseeCount(): Promise<void> {
    const { name, final, sourceCan } = this.pair;
    if (!final || !sourceCan.hidesNestedObjects) return;
    const { unseen } = await checkCount(this.#context.from, name, this.#listed);
    if (unseen === 'neverCounted') this.#first.losses.add('uncounted', `bucket ${name}: ${WHY_UNSEEN[unseen]}`);
  }

  /** Only a final run waits for a new count. Any other run takes an old count for a doubt, and not for a loss. */
  async checkCount(waitUntil: number): Promise<void> {
    const [{ name, final, acceptLoss }, last] = [this.pair, this.comparison];
    const isInDoubt = ({ unlisted, unseen }: CountVerdict): boolean =>
      (unlisted > 0 && !isAccepted('unlisted', acceptLoss)) ||
      (unseen === 'notCountedYet' && !isAccepted('uncounted', acceptLoss));
    const withinMs = final && this.isProved ? waitUntil - Date.now() : 0;
    let wasTold = false;
    // Only a server that hides objects says when all parts of its count are new. Another's may still fall.
    const isWorthWaiting = (verdict: CountVerdict): boolean => {
      const waits = isInDoubt(verdict) && (verdict.isOld || !this.pair.sourceCan.hidesNestedObjects);
      if (waits && withinMs > 0 && !wasTold) console.log(waitFor(name, verdict, withinMs));
      wasTold ||= waits;
      return waits;
    };
    const count = (this.count = await checkCount(this.#context.from, name, this.#listed, withinMs, isWorthWaiting));
    const isHigher = count.unlisted > 0 && !count.isOld;
    // Other buckets may have been copied for hours since this one was listed.
    if (isHigher || final) this.#wasWrittenLate = await this.#hasChangedSince(last, isHigher);
    // A dry run has not waited, so it cannot know that a new count would come too late.
    const hasWaited = final && waitUntil > 0;
    if (this.isStillWritten) count.isOld = true;
    else if (hasWaited || !count.isOld) last.losses.add('unlisted', `bucket ${name}: ${count.words}`, count.unlisted);
    if (hasWaited && count.unseen && !isAccepted('uncounted', acceptLoss))
      last.losses.add('uncounted', `bucket ${name}: ${WHY_UNSEEN[count.unseen]}`);
  }

  /** Whether objects were written after the last listing, or with `orDeleted` deleted. */
  async #hasChangedSince({ names, newestAt }: Comparison, orDeleted: boolean): Promise<boolean> {
    const { name, source, sourceCan } = this.pair;
    // Only a generic server is known to leave keys out of one of its lists and not the other.
    const historiesOf = sourceCan.isGeneric ? checkedHistories : listedHistories;
    let listed = 0;
    for await (const { versions } of historiesOf({ name, objects: source, can: sourceCan, isBrief: true })) {
      if ((versions.at(-1)?.modifiedAt ?? 0) > newestAt) return true;
      if (versions.length > 0) listed++;
    }
    return orDeleted ? listed !== names.listed : listed > names.listed;
  }
}
