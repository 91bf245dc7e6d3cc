import type { Copy } from '../state/journal.ts';
import type { KeyRow } from './rows.ts';
import { movesHistory, type BucketPair } from '../bucket-pair.ts';
import { Inspector } from '../../objects/inspector.ts';
import { byIdentity, hasId, identityOf, type Version } from '../../objects/versions.ts';

const newestOf = (versions: Version[]): Version[] => versions.slice(-1).filter(({ isMarker }) => !isMarker);

/** Whether the marker at `index` hides nothing. */
export const hidesNothing = (versions: Version[], index: number): boolean =>
  versions[index]?.isMarker === true && (index === 0 || versions[index - 1]?.isMarker === true);

/** One key's versions on both servers, and which is a copy of which. */
export class KeyHistory {
  readonly pair: BucketPair;
  readonly key: string;
  readonly inspector: Inspector;
  /** True if every version is compared, and false if only the newest on each side is. */
  readonly hasHistory: boolean;
  /** The destination has only a folder of this name, with no metadata. */
  readonly isBareFolder: boolean;
  readonly originals: Version[];
  present: Version[];
  /** Oldest first. The original or the copy may since have left its server. */
  copies: Copy[];
  /** Copies that runs made, and that are to be deleted. */
  readonly toRemove: Version[] = [];
  /** Of `toRemove`, the versions that have a legal hold which a run put on. */
  readonly toRelease: Version[] = [];
  readonly #atSource: Map<string, Version>;
  readonly #atDestination: Map<string, Version>;
  #listed: Version[];

  constructor(pair: BucketPair, { key, originals, present, entry }: KeyRow) {
    this.pair = pair;
    this.key = key;
    this.inspector = new Inspector(pair, key);
    const recorded = entry?.copies ?? [];
    const hadVersions = originals.some(hasId) || recorded.some(({ of }) => of && hasId(of));
    this.isBareFolder = key.endsWith('/') && pair.destinationCan.hasBareFolders === true;
    this.hasHistory = movesHistory(pair) && (pair.isVersioned || hadVersions) && !this.isBareFolder;
    // Some servers make no marker that would hide nothing, unless they are given its id.
    const copied = byIdentity(recorded.flatMap(({ of }) => of ?? []));
    const canMove = (version: Version, index: number): boolean =>
      pair.destinationCan.keepsVersionIds || !hidesNothing(originals, index) || copied.has(identityOf(version));
    this.originals = this.hasHistory ? originals.filter(canMove) : newestOf(originals);
    this.#listed = present;
    this.present = this.hasHistory ? present : newestOf(present);
    this.#atSource = byIdentity(this.originals);
    this.#atDestination = byIdentity(this.present);

    const removed = byIdentity(entry?.removing ?? []);
    // A proved copy that is gone was deleted by an app, and is remembered.
    // An unproved copy that is gone is just sent again.
    const isMissed = (copy: Copy): boolean =>
      copy.provedIn !== undefined && !removed.has(identityOf(copy.is)) && !(this.hasHistory && !this.originalOf(copy));
    this.copies = (this.hasHistory ? recorded : recorded.slice(-1))
      .map((copy) => ({ ...copy, is: this.#atDestination.get(identityOf(copy.is)) ?? copy.is }))
      .filter((copy) => this.isThere(copy) || isMissed(copy));
  }

  originalOf({ of }: Pick<Copy, 'of'>): Version | undefined {
    return of && this.#atSource.get(identityOf(of));
  }

  isThere({ is }: Copy): boolean {
    return this.#atDestination.has(identityOf(is));
  }

  /** The newest version or marker at the destination. */
  get top(): Version | undefined {
    return this.#listed.at(-1);
  }

  /** The versions at the destination that are newer than our last copy. */
  get foreign(): Version[] {
    const ours = new Set(this.copies.map(({ is }) => is));
    return this.present.slice(this.present.findLastIndex((version) => ours.has(version)) + 1);
  }

  /** The copies that the destination no longer lists, of originals that the source still does. */
  get missing(): Copy[] {
    return this.copies.filter((copy) => !this.isThere(copy) && this.originalOf(copy));
  }

  get uncopied(): Version[] {
    const copied = new Set(this.copies.map((copy) => this.originalOf(copy)));
    return this.originals.filter((version) => !copied.has(version));
  }

  /** The versions at the source that are newer than the last version that was copied. */
  get unsent(): Version[] {
    const copied = new Set(this.copies.map((copy) => this.originalOf(copy)));
    return this.originals.slice(this.originals.findLastIndex((version) => copied.has(version)) + 1);
  }

  /** Adds copies. Each replaces what the journal had about the same version at the destination. */
  add(found: Copy[]): void {
    if (found.length === 0) return;
    const replaced = byIdentity(found.map(({ is }) => is));
    const positions = new Map(this.present.map((version, index) => [version, index]));
    const inOrder = ({ is: a }: Copy, { is: b }: Copy): number =>
      (positions.get(a) ?? NaN) - (positions.get(b) ?? NaN) || a.modifiedAt - b.modifiedAt;
    const kept = this.copies.filter(({ is }) => !replaced.has(identityOf(is)));
    this.copies = this.hasHistory ? [...kept, ...found].sort(inOrder) : found;
  }

  /** Plans to delete these versions. The rest of the comparison treats them as gone. */
  remove(versions: Version[]): void {
    if (versions.length === 0) return;
    const removed = new Set(versions);
    for (const version of versions) {
      this.toRemove.push(version);
      this.#atDestination.delete(identityOf(version));
    }
    this.#listed = this.#listed.filter((version) => !removed.has(version));
    this.present = this.present.filter((version) => !removed.has(version));
    this.copies = this.copies.filter(({ is }) => !removed.has(is));
  }
}
