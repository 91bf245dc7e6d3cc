// Where each version that is sent is to lie in its key's history at the destination.
import { createHash } from 'node:crypto';
import type { KeyHistory } from './key-history.ts';
import { hasId, identityOf, type Version } from '../../objects/versions.ts';
import type { PlannedWrite } from './finding.ts';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** A stored format: MinIO and RustFS take only a UUID, so any other id becomes the one that it hashes to. */
export function uuidOf(version: Version): string {
  if (version.id && UUID.test(version.id)) return version.id;
  const hex = createHash('sha256').update(identityOf(version)).digest('hex');
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-8$3-8$4-$5');
}

const etagOf = (version: Version | undefined): string | null => (version && !version.isMarker ? version.etag : null);

/** For a server that gives its own ids: the versions go in order, and the first is refused if an app has written. */
function stacked({ top, unsent }: KeyHistory, wanted: Version[]): PlannedWrite[] {
  const newer = new Set(unsent);
  const versions = wanted.filter((version) => newer.has(version));
  return versions.map((version, index) => ({ version, isStamped: true, replaces: index ? undefined : etagOf(top) }));
}

/** The id `null` is kept too, but not for a marker, which RustFS refuses, nor over an app's version. */
function idFor(history: KeyHistory, version: Version): Pick<PlannedWrite, 'replaces'> & { id: string } {
  const held = history.present.find((one) => !hasId(one));
  const isFree = !held || history.copies.some(({ is }) => identityOf(is) === identityOf(held));
  if (hasId(version) || version.isMarker || !isFree) return { id: uuidOf(version), replaces: null };
  // MinIO refuses a condition on a name whose version `null` is a marker.
  return { id: 'null', replaces: held?.isMarker ? undefined : etagOf(held) };
}

/** A date is moved up only to keep the order: after a version of the same instant, or a copy that has a later date. */
function dated(history: KeyHistory, wanted: Version[]): PlannedWrite[] {
  const [isWanted, writes] = [new Set(wanted), [] as PlannedWrite[]];
  const copyOf = new Map(history.copies.map((copy) => [history.originalOf(copy), copy.is]));
  const top = history.present.at(-1);
  const firstUnsent = history.unsent[0];
  let [floor, run] = [0, [] as PlannedWrite[]];
  for (const version of history.originals) {
    const copy = copyOf.get(version);
    if (copy) {
      // An older version whose date would put it above this copy is not sent.
      writes.push(...run.filter(({ origin }) => (origin?.date ?? 0) < copy.modifiedAt * 1000));
      [floor, run] = [(copy.modifiedAt + 1) * 1000, []];
    } else if (isWanted.has(version)) {
      if (top && version === firstUnsent) floor = Math.max(floor, (top.modifiedAt + 1) * 1000);
      const date = Math.max(version.modifiedAt * 1000, floor);
      const { id, replaces } = idFor(history, version);
      const isStamped = id === 'null' && date >= (version.modifiedAt + 1) * 1000;
      run.push({ version, origin: { id, date }, replaces, isStamped });
      floor = date + 1;
    }
  }
  return [...writes, ...run];
}

/** Only the newest version moves. Where the destination has older ones, it must come after them. */
function newestOnly({ pair, top }: KeyHistory, version: Version): PlannedWrite {
  const isUnderTop = top && (hasId(top) || top.isMarker) && top.modifiedAt >= version.modifiedAt;
  if (isUnderTop) return { version, isStamped: true, replaces: etagOf(top) };
  const id = pair.isVersioned && hasId(version) ? uuidOf(version) : undefined;
  return { version, origin: { id, date: version.modifiedAt * 1000 }, replaces: id ? null : etagOf(top) };
}

/** Plans a write for each of `wanted`, which is oldest first, that can still get its place in the history. */
export function place(history: KeyHistory, wanted: Version[]): PlannedWrite[] {
  if (!history.pair.destinationCan.keepsVersionIds) return stacked(history, wanted);
  return history.hasHistory ? dated(history, wanted) : wanted.map((version) => newestOnly(history, version));
}
