import type { Backend } from '../backends/contract/backend.ts';
import { asFailure } from '../failures/failure.ts';
import type { BucketEntry } from '../schemas/kinds/bucket/bucket.ts';
import { counted } from '../schemas/values/counted.ts';
import { UserError } from '../failures/user-error.ts';
import type { BucketRecord, OutFolder, MigrationState } from './state/folder.ts';
import { holdSettings, restoreSettings } from './copy/held-settings.ts';
import { Comparison } from './compare/comparison.ts';
import { CopyRounds } from './copy/rounds.ts';
import { checkCount, WHY_UNSEEN, type CountVerdict, type Listed } from '../objects/counts.ts';
import { checkedHistories } from '../objects/histories.ts';
import { Journal } from './state/journal.ts';
import { demandRights } from './compare/originals.ts';
import type { BucketPair, Rules } from './bucket-pair.ts';
import { holdsOtherData, placeOf } from './state/places.ts';
import { isAccepted } from './losses.ts';

/** To delete so many copies, and leave none, is more likely a source that was wiped than an app's doing. */
const MANY = 100;

/** What the buckets of one run share. */
export interface RunContext {
  from: Backend;
  to: Backend;
  rules: Rules;
  folder: OutFolder;
  state: MigrationState;
  /** That of the runs in the other direction. */
  opposite?: MigrationState;
  save(): void;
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
    const { name, versioning = false, objectLock = false, encryption } = entry;
    const { from, to, rules, folder, state, opposite } = context;
    const source = await from.objectsOf(name, false);
    if (!source)
      throw new UserError(
        `bucket ${name}: no key may read it, and the source is never written to: allow one of its keys to read`,
      );
    const [copy, { stamp, place }] = await Promise.all([to.buckets.findByName(name), placeOf(name, from, to)]);
    const cameFromThere = async (): Promise<boolean> =>
      opposite?.buckets[name] !== undefined && opposite.buckets[name].place === (await placeOf(name, to, from)).place;
    const isKnown = copy !== undefined && (state.buckets[name]?.place === place || (await cameFromThere()));
    const pair: BucketPair = {
      ...rules,
      name,
      source,
      destination: copy && (await to.objectsOf(name, false)),
      sourceCan: from.capabilities,
      destinationCan: to.capabilities,
      stamp,
      journal: new Journal(folder.journalOf(name), isKnown, rules.isWayBack),
      isVersioned: versioning,
      hasObjectLock: objectLock,
      encrypts: encryption !== undefined,
      isNew: !copy,
      cutsOver: rules.final && !rules.isWayBack && !state.buckets[name]?.wasCutOver,
      hadJob: rules.share !== undefined || (isKnown && state.buckets[name]?.hadJob),
    };
    const isUnreadable = copy && !pair.destination && !(await to.buckets.emptySince(copy));
    const ifCopied = from.serverId ? '' : '. If an earlier run copied it, give --from the endpoint that it had then';
    if (isUnreadable || (!isKnown && !rules.share && (await holdsOtherData(pair))))
      throw new UserError(
        `bucket ${name} already holds other data at the destination: pass the --out of the run that copied it, or empty it, or leave it out with --buckets${ifCopied}`,
      );
    try {
      await demandRights(pair);
      const startedAt = Date.now();
      return new BucketMove(entry, pair, await Comparison.of(pair), context, startedAt);
    } catch (error) {
      if (asFailure(error).reason !== 'AccessDenied') throw error;
      throw new UserError(`bucket ${name} cannot be listed, with its versions: use keys that may read everything`);
    }
  }

  /** The latest. */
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

  /** Its apps may use the destination from now on. */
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

  /** Before the bucket is made. Where its id is its name, nothing would tell it from one that was deleted. */
  forgetEarlierBucket(): void {
    if (!this.pair.isNew) return;
    this.pair.journal.forget();
    delete this.#context.state.buckets[this.pair.name];
  }

  /** Once the destination has the bucket. */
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

  /** A run that is not final waits for no count, and so takes only a new one as proof of a loss. */
  async checkCount(waitUntil: number): Promise<void> {
    const [{ name, final, acceptLoss }, last] = [this.pair, this.comparison];
    const isInDoubt = ({ unlisted, unseen }: CountVerdict): boolean =>
      (unlisted > 0 && !isAccepted('unlisted', acceptLoss)) ||
      (unseen === 'notCountedYet' && !isAccepted('uncounted', acceptLoss));
    // Only a server that hides objects says when all parts of its count are new. Another's may still fall.
    const isWorthWaiting = (verdict: CountVerdict): boolean =>
      isInDoubt(verdict) && (verdict.isOld || !this.pair.sourceCan.hidesNestedObjects);
    const withinMs = final && this.isProved ? waitUntil - Date.now() : 0;
    const count = (this.count = await checkCount(this.#context.from, name, this.#listed, withinMs, isWorthWaiting));
    const isHigher = count.unlisted > 0 && !count.isOld;
    // Other buckets may have been copied for hours since this one was listed.
    if (isHigher || final) this.#wasWrittenLate = await this.#hasChangedSince(last, isHigher);
    if (this.isStillWritten) count.isOld = true;
    else if (final || !count.isOld) last.losses.add('unlisted', `bucket ${name}: ${count.words}`, count.unlisted);
    if (final && count.unseen && !isAccepted('uncounted', acceptLoss))
      last.losses.add('uncounted', `bucket ${name}: ${WHY_UNSEEN[count.unseen]}`);
  }

  /** Whether objects were written after the last listing, or with `orDeleted` deleted. */
  async #hasChangedSince({ names, newestAt }: Comparison, orDeleted: boolean): Promise<boolean> {
    const { name, source, sourceCan } = this.pair;
    let listed = 0;
    for await (const { versions } of checkedHistories({ name, objects: source, can: sourceCan })) {
      if ((versions.at(-1)?.modifiedAt ?? 0) > newestAt) return true;
      if (versions.length > 0) listed++;
    }
    return orDeleted ? listed !== names.listed : listed > names.listed;
  }
}
