// Which of the destination's versions are our copies, though the journal does not have them yet.
import type { KeyHistory } from './key-history.ts';
import type { Copy } from '../state/journal.ts';
import type { KeyRow } from './rows.ts';
import { isStampOfRun, stampOfKey, stampOfVersion } from '../bucket-pair.ts';
import { uuidOf } from './placing.ts';
import type { Receipt } from '../../objects/transfer.ts';
import { byIdentity, hasId, identityOf, isSameSecond, type Version } from '../../objects/versions.ts';
import { STAMP_HEADER } from '../../objects/headers.ts';

/** What a version is a copy of. Without `of`, it is ours, and its original has been replaced or deleted. */
type CopyOf = Pick<Copy, 'of'> | undefined;

const isAbout = ({ id, etag, lastModified }: Receipt, version: Version): boolean =>
  hasId({ id }) ? id === version.id : etag === version.etag && isSameSecond(lastModified, version.modifiedAt);

/** The source's versions, with those that were sent and have since left it in their places. */
function inOrderOfSending({ originals }: KeyHistory, sent: Version[] = []): Version[] {
  const [listed, all] = [byIdentity(originals), [...originals]];
  for (const gone of byIdentity(sent.filter((one) => !listed.has(identityOf(one)))).values())
    all.splice(all.findLastIndex(({ modifiedAt }) => modifiedAt <= gone.modifiedAt) + 1, 0, gone);
  return all;
}

class CopyRecogniser {
  readonly #history: KeyHistory;
  readonly #unanswered: Version[];
  /** By identity, the originals that some run has sent, or was about to. */
  readonly #sent: Map<string, Version>;
  /** The originals that were sent, and all others that have no copy. */
  readonly #candidates: Version[];
  readonly #order: Version[];
  /** The originals that have a copy. */
  readonly #copied = new Set<string>();
  #byId: Map<string | undefined, Version> | undefined;
  #byStamp: Map<string, Version> | undefined;
  /** Where in `#order` the next copy would be from. Undefined on top of an app's version. */
  #next: number | undefined = 0;

  constructor(history: KeyHistory, { entry }: KeyRow) {
    this.#history = history;
    this.#unanswered = entry?.unanswered?.versions ?? [];
    this.#sent = new Map([...byIdentity(this.#unanswered), ...byIdentity(entry?.sent?.versions)]);
    this.#candidates = [...new Map([...this.#sent, ...byIdentity(history.uncopied)]).values()];
    this.#order = inOrderOfSending(history, [
      ...history.copies.flatMap(({ of }) => of ?? []),
      ...(entry?.sent?.versions ?? []),
    ]);
    for (const copy of history.copies) if (copy.of && history.isThere(copy)) this.#copied.add(identityOf(copy.of));
  }

  async look(): Promise<void> {
    const [copies, doubles]: [Copy[], Version[]] = [[], []];
    const known = new Map(this.#history.copies.map((copy) => [copy.is, copy]));
    const places = new Map(this.#order.map((version, index) => [identityOf(version), index]));
    for (const version of this.#history.present) {
      const origin = known.get(version) ?? this.#byIdOrDate(version) ?? (await this.#byPlaceOrStamp(version));
      const original = origin?.of && identityOf(origin.of);
      if (!origin) this.#next = undefined;
      // A write that was given up on may arrive all the same, beside its repeat.
      else if (!known.has(version) && original && this.#copied.has(original)) doubles.push(version);
      else {
        if (!known.has(version)) copies.push({ ...origin, is: version });
        if (original) this.#copied.add(original);
        const place = places.get(original ?? '');
        if (place !== undefined) this.#next = place + 1;
      }
    }
    this.#history.add(copies);
    this.#history.remove(doubles);
  }

  /** The originals that the next version at the destination could be a copy of, oldest first. */
  get #expected(): Version[] {
    return this.#next === undefined
      ? []
      : this.#order.slice(this.#next).filter((one) => !this.#copied.has(identityOf(one)));
  }

  #byIdOrDate(version: Version): CopyOf {
    if (!this.#history.pair.destinationCan.keepsVersionIds) return undefined;
    this.#byId ??= new Map(this.#candidates.map((one) => [uuidOf(one), one]));
    const hasItsDate = (one: Version): boolean => !one.isMarker && one.modifiedAt === version.modifiedAt;
    const mayBeDated = !version.isMarker && !(this.#history.hasHistory && hasId(version));
    const of = this.#byId.get(version.id) ?? (mayBeDated ? [...this.#sent.values()].findLast(hasItsDate) : undefined);
    return of && { of: this.#history.originalOf({ of }) ?? of };
  }

  async #byPlaceOrStamp(version: Version): Promise<CopyOf> {
    if (version.isMarker) return this.#asMarker();
    const { pair, key, inspector } = this.#history;
    if (this.#sent.size === 0 && pair.journal.exists) return undefined;
    const stamp = (await inspector.headersOf('destination', version))[STAMP_HEADER] ?? '';
    this.#byStamp ??= new Map(this.#candidates.map((one) => [stampOfVersion(pair, key, one), one]));
    const of = this.#byStamp.get(stamp);
    if (of) return (await this.#mayBeTrueTo(of, version)) ? { of } : undefined;
    if (this.#next === undefined) return undefined;
    if (isStampOfRun(pair, stamp)) return this.#byContent(version);
    return stamp.startsWith(stampOfKey(pair, key)) ? this.#asOutdated(version, pair.hadJob) : undefined;
  }

  /** A marker has no stamp, so it counts as a copy wherever the source has a marker in the same place. */
  #asMarker(): CopyOf {
    if (this.#next === undefined) return undefined;
    const next = this.#order[this.#next];
    if (next?.isMarker && !this.#copied.has(identityOf(next))) return { of: next };
    const late = this.#unanswered.find(
      (one) => one.isMarker && (this.#copied.has(identityOf(one)) || !this.#history.originalOf({ of: one })),
    );
    return late && !this.#history.pair.destinationCan.keepsVersionIds ? { of: late } : undefined;
  }

  /** An app that rewrites a copy may keep its metadata, and so its stamp. */
  async #mayBeTrueTo(of: Version, version: Version): Promise<boolean> {
    if (this.#copied.has(identityOf(of)) && !this.#sent.has(identityOf(of))) return false;
    const original = this.#history.originalOf({ of });
    if (original) return this.#history.inspector.haveSameBytes(original, version);
    return of.etag === version.etag || (of.size === version.size && `${of.etag}${version.etag}`.includes('-'));
  }

  async #byContent(version: Version): Promise<CopyOf> {
    for (const candidate of this.#expected) {
      const of = this.#history.originalOf({ of: candidate });
      if (of && !of.isMarker && (await this.#history.inspector.haveSameBytes(of, version))) return { of };
    }
    return this.#asOutdated(version);
  }

  /** A stamped version with no original. Without a journal, only dates tell whether it is outdated or an app's copy. */
  #asOutdated(version: Version, isSurelyOurs = false): CopyOf {
    const { pair, originals } = this.#history;
    return !pair.journal.exists && (isSurelyOurs || (originals.at(-1)?.modifiedAt ?? 0) > version.modifiedAt)
      ? {}
      : undefined;
  }
}

/** An object that was written to both sides, with the same bytes and headers, counts as a proved copy. */
async function pairEquals(history: KeyHistory): Promise<void> {
  const [[original], [theirs]] = [history.unsent, history.foreign];
  const { inspector, pair, hasHistory, isBareFolder } = history;
  const isOnlyOne = !hasHistory || (history.originals.length === 1 && history.present.length === 1);
  if (!original || !theirs || !isOnlyOne || original.isMarker || theirs.isMarker) return;
  if (!(await inspector.haveSameBytes(original, theirs))) return;
  // A bare folder keeps no metadata, which the proof then counts as a loss.
  if (isBareFolder) history.add([{ of: original, is: theirs }]);
  else if ((await inspector.lostHeaders(original, theirs)).length === 0)
    history.add([{ of: original, is: theirs, provedIn: pair.run }]);
}

/**
 * Adds the copies that it recognises to the history. Resolves to the receipts of the copies that the last round
 * wrote.
 */
export async function recognise(history: KeyHistory, row: KeyRow): Promise<Map<Version, Receipt>> {
  const { pair, hasHistory, originals, present, top } = history;
  const receipts = new Map<Version, Receipt>();
  const byId = new Map(present.map((version) => [version.id, version]));
  const received = (row.outcome?.receipts ?? []).flatMap(([of, receipt]) => {
    const is = byId.get(receipt.id) ?? present.at(-1);
    if (!is || !isAbout(receipt, is)) return [];
    receipts.set(is, receipt);
    return [{ of, is }];
  });
  history.add(received);

  const known = new Set(history.copies.map(({ is }) => is));
  if (present.some((version) => !known.has(version))) await new CopyRecogniser(history, row).look();
  await pairEquals(history);

  // Only an app has a reason to put a marker on a copy of the newest version.
  const [newest] = originals;
  if (!pair.journal.exists && !hasHistory && newest && top?.isMarker)
    history.add([{ of: newest.modifiedAt < top.modifiedAt ? newest : undefined, is: top, provedIn: pair.run }]);
  return receipts;
}
