import type { Capabilities } from '../../../backends/capabilities.ts';
import { type BucketObjects, byBytes } from '../../../backends/objects.ts';
import { printable } from '../../output/terminal.ts';
import { UserError } from '../../user-error.ts';
import type { Entry } from './journal.ts';
import type { BucketPair, Version } from './pairs.ts';
import { sortedByKey } from './sorting.ts';

/** The versions of one key are held in memory. */
const MOST_VERSIONS = 100_000;

/** One key: at the source, at the destination, and in the journal. Versions are oldest first. */
export interface Row {
  key: string;
  originals: Version[];
  present: Version[];
  entry: Entry | undefined;
  /** The destination would leave it out of its lists, since another object has the name of one of its folders. */
  wouldBeHidden: boolean;
}

interface History {
  key: string;
  versions: Version[];
}

async function* historiesIn(
  bucket: string,
  objects: BucketObjects | undefined,
  { supports, title, isGeneric }: Capabilities,
): AsyncGenerator<History> {
  const refuse = (why: string): UserError => new UserError(printable(`bucket ${bucket} on ${title}: ${why}`));
  let history: History | undefined;
  const listed = supports.includes('versioning') ? objects?.listVersions() : objects?.list();
  for await (const { key, ...version } of (listed && isGeneric ? sortedByKey(listed) : listed) ?? []) {
    if (history && history.key !== key) {
      // Otherwise an object would seem to be missing, and be overwritten.
      if (byBytes(history.key, key) > 0) throw refuse(`${key} is listed after ${history.key}, which is out of order`);
      yield { key: history.key, versions: history.versions.reverse() };
      history = undefined;
    }
    history ??= { key, versions: [] };
    if (history.versions.push(version) > MOST_VERSIONS)
      throw refuse(`${key} has more versions than the limit of ${MOST_VERSIONS}: expire some first`);
  }
  if (history) yield { key: history.key, versions: history.versions.reverse() };
}

/** A sorted list, and the entry that it has come to. */
async function cursorOver<T extends { key: string }>(
  list: AsyncGenerator<T>,
): Promise<{ key(): string[]; take(key: string): Promise<T | undefined> }> {
  const next = async (): Promise<T | undefined> => (await list.next()).value as T | undefined;
  let head = await next();
  return {
    key: () => (head ? [head.key] : []),
    async take(key) {
      if (head?.key !== key) return undefined;
      const taken = head;
      head = await next();
      return taken;
    },
  };
}

/** Every key, by walking the three lists at once, so that none is held. */
export async function* rowsOf(pair: BucketPair): AsyncGenerator<Row> {
  const [source, destination, journal] = await Promise.all([
    cursorOver(historiesIn(pair.name, pair.source, pair.sourceCan)),
    cursorOver(historiesIn(pair.name, pair.destination, pair.destinationCan)),
    cursorOver(pair.journal.entries()),
  ]);
  // Lists are sorted, so only the names that begin the present one need be kept.
  let beginnings: string[] = [];
  for (;;) {
    const [key] = [...source.key(), ...destination.key(), ...journal.key()].sort(byBytes);
    if (key === undefined) return;
    const [ours, theirs, entry] = await Promise.all([source.take(key), destination.take(key), journal.take(key)]);
    beginnings = beginnings.filter((name) => key.startsWith(name));
    const isNested = beginnings.some((name) => key.startsWith(`${name}/`) && key !== `${name}/`);
    if (ours) beginnings.push(key);
    const wouldBeHidden = isNested && pair.destinationCan.hidesNestedObjects;
    yield { key, originals: ours?.versions ?? [], present: theirs?.versions ?? [], entry, wouldBeHidden };
  }
}
