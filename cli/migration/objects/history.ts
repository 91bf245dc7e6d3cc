import type { Copy, Entry } from './journal.ts';
import type { Row } from './listing.ts';
import { hasId, identityOf, movesHistory, type BucketPair, type Version } from './pairs.ts';
import { Inspector } from './proof.ts';
import { recognise, type Subject } from './recognise.ts';

const newestOf = (versions: Version[]): Version[] => versions.slice(-1).filter(({ isMarker }) => !isMarker);

/** Servers do not make a marker that would hide nothing. */
const withoutIdleMarkers = (versions: Version[]): Version[] =>
  versions.filter(({ isMarker }, index) => !isMarker || (index > 0 && !versions[index - 1]?.isMarker));

const byIdentity = (versions: Version[]): Map<string, Version> =>
  new Map(versions.map((version) => [identityOf(version), version]));

/** One key's versions on both servers, and which is a copy of which. */
export class KeyHistory implements Subject {
  readonly pair: BucketPair;
  readonly key: string;
  readonly inspector: Inspector;
  /** Every version counts. Otherwise only the newest on each side. */
  readonly hasHistory: boolean;
  readonly originals: Version[];
  present: Version[];
  /** Oldest first. Either end of one may have left its server. */
  copies: Copy[];
  /** Ours, and to be deleted. */
  readonly toRemove: Version[] = [];
  readonly #atSource: Map<string, Version>;
  readonly #atDestination: Map<string, Version>;

  constructor(pair: BucketPair, { key, originals, present, entry }: Row) {
    this.pair = pair;
    this.key = key;
    this.inspector = new Inspector(pair, key);
    const recorded = entry?.copies ?? [];
    const hadVersions = originals.some(hasId) || recorded.some(({ of }) => of && hasId(of));
    this.hasHistory = movesHistory(pair) && (pair.isVersioned || hadVersions);
    this.originals = this.hasHistory ? withoutIdleMarkers(originals) : newestOf(originals);
    this.present = this.hasHistory ? present : newestOf(present);
    this.#atSource = byIdentity(this.originals);
    this.#atDestination = byIdentity(this.present);
    // One that went before it was proved never counted as there.
    this.copies = (this.hasHistory ? recorded : recorded.slice(-1)).filter(
      (copy) => copy.provedIn ?? this.isThere(copy),
    );
    // Only an app has a reason to put a marker on a copy of the newest version.
    const [[newest], top] = [this.originals, present.at(-1)];
    if (!pair.journal.exists && !this.hasHistory && newest && top?.isMarker)
      this.copies = [{ of: newest.modifiedAt < top.modifiedAt ? newest : undefined, is: top, provedIn: pair.run }];
    if (entry?.removing) this.remove(entry.removing.filter((is) => this.isThere({ is })));
  }

  originalOf({ of }: Copy): Version | undefined {
    return of && this.#atSource.get(identityOf(of));
  }

  isThere({ is }: Copy): boolean {
    return this.#atDestination.has(identityOf(is));
  }

  /** What lies on top of our last copy at the destination. */
  get foreign(): Version[] {
    const last = this.copies.findLast((copy) => this.isThere(copy));
    return this.present.slice(last ? this.present.findIndex((one) => identityOf(one) === identityOf(last.is)) + 1 : 0);
  }

  /** What lies on top of the last version that was copied. */
  get unsent(): Version[] {
    const copied = new Set(this.copies.map((copy) => this.originalOf(copy)));
    return this.originals.slice(this.originals.findLastIndex((version) => copied.has(version)) + 1);
  }

  /** How many versions have no copy, and can have none without coming after a newer one. */
  get passedOver(): number {
    return this.originals.length - this.unsent.length - this.copies.filter((copy) => this.originalOf(copy)).length;
  }

  async findNewCopies(sent: Entry['sent']): Promise<void> {
    const { foreign } = this;
    if (foreign.length > 0) {
      const { copies, doubles } = await recognise(this, sent, foreign, this.unsent);
      this.copies = [...this.copies, ...copies].slice(this.hasHistory ? 0 : -1);
      this.remove(doubles);
    }
    await this.#pairEquals();
  }

  /** From here on they count as gone. */
  remove(versions: Version[]): void {
    if (versions.length === 0) return;
    const identities = new Set(versions.map(identityOf));
    for (const version of versions) this.toRemove.push(version);
    for (const identity of identities) this.#atDestination.delete(identity);
    this.present = this.present.filter((version) => !identities.has(identityOf(version)));
    this.copies = this.copies.filter(({ is }) => !identities.has(identityOf(is)));
  }

  /** Both sides have come to the same, each by itself. */
  async #pairEquals(): Promise<void> {
    const [[original], [theirs], last] = [this.unsent, this.foreign, this.copies.at(-1)];
    const { inspector, pair } = this;
    if (original?.isMarker && last && this.isThere(last)) {
      if (theirs?.isMarker) this.copies.push({ of: original, is: theirs });
      else if (!theirs && last.is.isMarker) last.of = original;
    } else if (original && theirs && !this.hasHistory && (await inspector.haveSameBytes(original, theirs))) {
      if ((await inspector.lostHeaders(original, theirs)).length === 0)
        this.copies = [{ of: original, is: theirs, provedIn: pair.run, isDue: true }];
    }
  }
}
