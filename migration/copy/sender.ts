import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import pMap from 'p-map';
import type { BucketObjects } from '../../backends/contract/objects.ts';
import { asFailure } from '../../failures/failure.ts';
import { Pace } from '../../objects/pace.ts';
import { amend } from '../compare/attributes.ts';
import type { Amendment, KeyWork, Outcome, PlannedWrite } from '../compare/finding.ts';
import { stampOfVersion, type BucketPair } from '../bucket-pair.ts';
import type { Progress } from '../../objects/progress.ts';
import { copyVersion, type Receipt } from '../../objects/transfer.ts';
import { describes, hasId, withoutDetails, type Version } from '../../objects/versions.ts';
import { STAMP_HEADER } from '../../objects/headers.ts';

/** One key's work while it is done. */
interface Task {
  work: KeyWork;
  outcome: Outcome;
  progress: Pick<Progress, 'add'>;
}

const IN_DOUBT = 'a write got no answer, and could still arrive and undo its repeat';

function mayStillArrive(error: unknown): boolean {
  const { code, httpStatus = 500 } = asFailure(error).details;
  return code === undefined && httpStatus >= 500;
}

/** Versions that keep their dates may go in any order, since the server sorts them by date. */
const canGoAtOnce = (toSend: PlannedWrite[]): boolean =>
  toSend.every(({ origin, version }) => origin?.date === version.modifiedAt * 1000);

/** Does the work of one bucket's keys, in all rounds of a run. */
export class Sender {
  isStopped = false;
  readonly #pair: BucketPair;
  readonly #transfers: LimitFunction;
  readonly #bandwidth: Pace;
  /** The stamps of versions whose write got no answer. They are not sent again in this run. */
  readonly #inDoubt = new Set<string>();

  constructor(pair: BucketPair) {
    this.#pair = pair;
    this.#transfers = pLimit(pair.transfers);
    this.#bandwidth = new Pace(pair.bwlimit);
  }

  get #destination(): BucketObjects {
    return this.#pair.destination as BucketObjects;
  }

  async carryOut(work: KeyWork, progress: Pick<Progress, 'add'>): Promise<Outcome> {
    const { key, toRelease, toRemove, toAmend, toSend } = work;
    const task: Task = { work, progress, outcome: { key, receipts: [] } };
    try {
      for (const copy of toRelease) await this.#amend(key, { copy, isHeld: false });
      for (const version of toRemove.toReversed()) await this.#remove(work, version);
      for (const amendment of toAmend) await this.#amend(key, amendment);
      await (canGoAtOnce(toSend) ? this.#sendAtOnce(task) : this.#sendInTurn(task));
    } catch (error) {
      task.outcome.error = (error as Error).message;
    }
    return task.outcome;
  }

  async #amend(key: string, amendment: Amendment): Promise<void> {
    const { copy } = amendment;
    if (!hasId(copy)) await this.#demandAsListed(key, copy, copy.id);
    await amend(this.#destination, key, amendment);
  }

  /**
   * Throws if an app has written the key since it was compared, unless the writes' conditions would show that.
   * Not every server minds a condition, and the condition of a version with an id is only about that id.
   */
  async #demandUntouched({ key, top, toSend }: KeyWork): Promise<void> {
    const { destinationCan, isNew } = this.#pair;
    const isGuarded = ({ origin }: PlannedWrite): boolean =>
      destinationCan.keepsVersionIds === true && (origin?.id === undefined || isNew === true);
    if (!toSend.every(isGuarded)) await this.#demandAsListed(key, top);
  }

  /** For a write that the destination would not refuse if an app had come first. */
  async #demandAsListed(key: string, listed: Version | undefined, id?: string): Promise<void> {
    const found = await this.#destination.probe({ key, id });
    const isSame = typeof found === 'string' ? !listed || listed.isMarker : listed && describes(found, listed);
    if (!isSame) throw new Error('it was changed at the destination after it was compared');
  }

  async #remove({ key, hasHistory, toSend }: KeyWork, version: Version): Promise<void> {
    // Where only the newest version moves, a deletion is a marker, and a bad copy goes for good.
    const id = hasHistory || toSend.length > 0 ? version.id : undefined;
    if (!hasId({ id })) await this.#demandAsListed(key, version, id);
    await this.#destination.remove({ key, id });
  }

  /** Markers come last, so that a failure leaves no key with nothing else. */
  async #sendAtOnce(task: Task): Promise<void> {
    const { work, outcome } = task;
    const send = (write: PlannedWrite): Promise<unknown> =>
      this.#send(task, write).catch((error: unknown) => (outcome.error ??= (error as Error).message));
    const objects = work.toSend.filter(({ version }) => !version.isMarker);
    await this.#demandUntouched(work);
    await pMap(objects, send, { concurrency: this.#pair.transfers });
    if (!outcome.error) for (const marker of work.toSend.filter(({ version }) => version.isMarker)) await send(marker);
  }

  /** Nothing is sent after a failure, so that the versions keep their order. */
  async #sendInTurn(task: Task): Promise<void> {
    let before: Receipt | null | undefined;
    for (const write of task.work.toSend) {
      // The condition keeps a write that arrives late from landing on a newer one.
      const replaces = write.origin || before === undefined ? write.replaces : before && before.etag;
      const lastLook = before === undefined ? () => this.#demandUntouched(task.work) : undefined;
      before = await this.#send(task, { ...write, replaces }, lastLook);
    }
  }

  /** `lastLook` runs as late as can be before the write takes effect. Resolves to null for a marker. */
  async #send(task: Task, write: PlannedWrite, lastLook?: () => Promise<void>): Promise<Receipt | null> {
    const [{ work, outcome, progress }, { version, origin }] = [task, write];
    const isRepeatable = !version.isMarker && (origin !== undefined || !work.hasHistory);
    const stamp = (): string => stampOfVersion(this.#pair, work.key, version);
    if (!isRepeatable && this.#inDoubt.has(stamp())) throw new Error(IN_DOUBT);
    let wasSent = false;
    const beforeLastBytes = async (): Promise<void> => {
      await lastLook?.();
      if (this.isStopped) throw new Error('the run was stopped');
      wasSent = true;
    };
    try {
      const receipt = await this.#transfers(() =>
        version.isMarker
          ? beforeLastBytes().then(() => this.#mark(work.key, write))
          : this.#copy(task, write, beforeLastBytes),
      );
      if (receipt) outcome.receipts.push([withoutDetails(version), receipt]);
      progress.add(1, 0);
      return receipt;
    } catch (error) {
      if (!isRepeatable && wasSent && mayStillArrive(error)) this.#inDoubt.add(stamp());
      throw error;
    }
  }

  async #mark(key: string, { origin }: PlannedWrite): Promise<null> {
    if (origin) await this.#destination.writeMarker(key, origin);
    else {
      // In some lists only the time, to the millisecond, tells where among the versions a marker lies.
      await sleep(2);
      await this.#destination.remove({ key });
      await sleep(2);
    }
    return null;
  }

  async #copy({ work, progress }: Task, write: PlannedWrite, beforeLastBytes: () => Promise<void>): Promise<Receipt> {
    const [pair, { key, hasHistory }] = [this.#pair, work];
    const { version, origin, replaces, isStamped, locks } = write;
    const { tags = {} } = version;
    const receipt = await copyVersion({
      from: pair.source,
      to: this.#destination,
      key,
      version,
      origin,
      replaces,
      isVersioned: hasHistory,
      // A pod leaves no journal, so only a stamp tells its copy of an object that has since been replaced.
      moreHeaders: {
        ...locks,
        ...((isStamped || pair.share) && { [STAMP_HEADER]: stampOfVersion(pair, key, version) }),
      },
      async tagsOf({ 'x-amz-tagging-count': count }) {
        const areHidden = version.tags && Number(count) > Object.keys(tags).length;
        return areHidden ? pair.source.tags({ key, id: version.id }) : tags;
      },
      beforeLastBytes,
      onRead: (bytes) => this.#pace(bytes, progress),
    });
    if (!receipt) throw new Error('the destination does not show the copy that it took');
    return receipt;
  }

  async #pace(bytes: number, progress: Pick<Progress, 'add'>): Promise<void> {
    await this.#bandwidth.pass(bytes);
    if (this.isStopped) throw new Error('the run was stopped');
    progress.add(0, bytes);
  }
}
