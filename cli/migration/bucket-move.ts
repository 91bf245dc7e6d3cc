import { digestOf } from '../../engine/digest.ts';
import { addressId } from '../../engine/server-session.ts';
import { asFailure } from '../../failures/failure.ts';
import { counted } from '../../schemas/counted.ts';
import type { BucketEntry } from '../../schemas/bucket.ts';
import { UserError } from '../user-error.ts';
import type { BucketRecord, Folder, State } from './folder.ts';
import { holdSettings, restoreSettings } from './held.ts';
import { Census, holdsOtherData } from './objects/census.ts';
import { carryOut, type Route } from './objects/copy.ts';
import { Journal } from './objects/journal.ts';
import type { BucketPair, Rules } from './objects/pairs.ts';

/** What changed meanwhile, or arrived wrong, gets one more try. */
const MOST_COPIES = 2;
/** Tags and locks go on in the round after their version is proved. */
const MOST_ROUNDS = MOST_COPIES + 2;

/** What the buckets of one run share. */
export interface Journey {
  route: Route;
  rules: Rules;
  folder: Folder;
  state: State;
  /** Some bucket's objects have been sent. */
  hasSent?: boolean;
}

/** The objects of one bucket, on their way. */
export class BucketMove {
  readonly pair: BucketPair;
  /** The latest. */
  census: Census;
  /** Objects whose bytes were compared, in all rounds. */
  read = 0;
  readonly #journey: Journey;
  /** The destination has no such bucket yet. */
  readonly #isNew: boolean;

  private constructor(pair: BucketPair, census: Census, journey: Journey, isNew: boolean) {
    this.#isNew = isNew;
    this.pair = pair;
    this.census = census;
    this.#journey = journey;
  }

  /** Throws if the bucket cannot be read, or is someone else's at the destination. Writes nothing. */
  static async survey(entry: BucketEntry, journey: Journey): Promise<BucketMove> {
    const { name, versioning = false, objectLock = false, encryption } = entry;
    const { route, rules, folder, state } = journey;
    const { from, to } = route;
    const [original, copy] = await Promise.all([from.buckets.findByName(name), to.buckets.findByName(name)]);
    const source = await from.objectsOf(name, false);
    if (!source)
      throw new UserError(
        `bucket ${name}: no key may read it, and the source is never written to: allow one of its keys to read`,
      );
    const stamp = digestOf([from.serverId ? await from.serverId() : addressId(from.endpoint), original?.id]);
    const isKnown = state.buckets[name]?.place === digestOf([stamp, copy?.id]);
    const pair: BucketPair = {
      ...rules,
      ...{ name, source, stamp, sourceCan: from.capabilities, destinationCan: to.capabilities },
      ...{ isVersioned: versioning, hasObjectLock: objectLock, encrypts: encryption !== undefined },
      destination: copy && (await to.objectsOf(name, false)),
      journal: new Journal(folder.journalOf(name), isKnown),
    };
    const isUnreadable = copy && !pair.destination && !(await to.buckets.emptySince(copy));
    const ifCopied = from.serverId ? '' : '. If an earlier run copied it, give --from the endpoint that it had then';
    if (isUnreadable || (!isKnown && (await holdsOtherData(pair))))
      throw new UserError(
        `bucket ${name} already holds other data at the destination: empty it, or leave it out with --buckets${ifCopied}`,
      );
    try {
      return new BucketMove(pair, await Census.of(pair), journey, !copy);
    } catch (error) {
      if (asFailure(error).reason !== 'AccessDenied') throw error;
      throw new UserError(`bucket ${name} cannot be listed, with its versions: use keys that may read everything`);
    }
  }

  get record(): BucketRecord {
    return (this.#journey.state.buckets[this.pair.name] ??= {});
  }

  /** What was found since the first census may be a loss that nobody has accepted. */
  get isProved(): boolean {
    return this.census.differing.count === 0 && this.census.losses.beyond(this.pair.acceptLoss).length === 0;
  }

  /** Before the bucket is made. Where its id is its name, nothing would tell it from one that was deleted. */
  forgetEarlierBucket(): void {
    if (!this.#isNew) return;
    this.pair.journal.forget();
    delete this.#journey.state.buckets[this.pair.name];
  }

  /** Once the destination has the bucket. */
  async open(): Promise<void> {
    const [{ pair }, { route, state }] = [this, this.#journey];
    const place = digestOf([pair.stamp, (await route.to.buckets.findByName(pair.name))?.id]);
    if (this.record.place !== place) {
      pair.journal.forget();
      state.buckets[pair.name] = { place };
      this.#save();
    }
    pair.destination = await route.to.objectsOf(pair.name, true);
  }

  holdSettings(): Promise<void> {
    const { pair, record, census } = this;
    return holdSettings(this.#journey.route.to, pair.name, record, census.sendsHistory, () => this.#save());
  }

  async copyAndProve(): Promise<void> {
    try {
      if (await this.#mayBeOutdated()) await this.#compareAgain();
      for (let round = 0; await this.#hasWorked(round); round++) this.census = await Census.of(this.pair);
      if (this.isProved) this.record.wasProved = true;
    } finally {
      await restoreSettings(this.#journey.route.to, this.pair.name, this.record, () => this.#save());
    }
  }

  /** While other buckets were copied, which can take days, an app may have written where this one's work is. */
  async #mayBeOutdated(): Promise<boolean> {
    if (!this.#journey.hasSent || this.census.work.count === 0) return false;
    for await (const _object of this.pair.destination?.list() ?? []) return true;
    return false;
  }

  async #compareAgain(): Promise<void> {
    this.read += this.census.read;
    this.pair.journal.save(this.census.entries);
    this.census = await Census.of(this.pair);
  }

  async #hasWorked(round: number): Promise<boolean> {
    const { pair, census } = this;
    this.read += census.read;
    pair.journal.save(census.entries);
    const sends = round < MOST_COPIES && census.toSend.objects > 0;
    const isAccepted = census.losses.beyond(pair.acceptLoss).length === 0;
    if (!isAccepted || round >= MOST_ROUNDS || !(sends || census.hasOtherWork)) return false;
    if (sends) await this.holdSettings();
    this.#journey.hasSent ||= sends;
    const { done, seconds } = await carryOut(pair, census, this.#journey.route, sends);
    if (sends) console.log(`${pair.name}: sent ${counted(done.objects, 'object')} in ${seconds.toFixed(1)} s`);
    return true;
  }

  #save(): void {
    this.#journey.folder.saveState(this.#journey.state);
  }
}
