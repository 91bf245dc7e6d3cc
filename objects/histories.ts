// Every key of one bucket with its versions, in the order of the keys' bytes, without trusting any one list.
import type { Capabilities } from '../backends/contract/capabilities.ts';
import { type BucketObjects, byBytes, etagIn, type ListedObject } from '../backends/contract/objects.ts';
import { printable } from '../text/terminal.ts';
import { UserError } from '../failures/user-error.ts';
import { sortedByKey } from './sorting.ts';
import { byIdentity, Cursor, type Version } from './versions.ts';

/** The versions of one key are held in memory. */
const MOST_VERSIONS = 100_000;

export interface ListedBucket {
  name: string;
  objects: BucketObjects;
  can: Capabilities;
  /** The caller needs no tags or headers from the list. */
  isBrief?: boolean;
}

export interface History {
  key: string;
  /** Oldest first. */
  versions: Version[];
  /** The server gives another object under this name than its list of versions has on top. */
  isInDoubt?: boolean;
}

/** Each version once, though a list may give it twice. */
function oldestFirst({ key, versions }: History): History {
  return { key, versions: versions.length > 1 ? [...byIdentity(versions).values()].reverse() : versions };
}

async function* grouped({ name, can }: ListedBucket, list: AsyncIterable<ListedObject>): AsyncGenerator<History> {
  const refuse = (why: string): UserError => new UserError(printable(`bucket ${name} on ${can.title}: ${why}`));
  let history: History | undefined;
  for await (const version of can.isGeneric ? sortedByKey(list) : list) {
    const { key } = version;
    if (history && history.key !== key) {
      // Lists are walked side by side, so a key out of order would seem to be missing.
      if (byBytes(history.key, key) > 0) throw refuse(`${key} is listed after ${history.key}, which is out of order`);
      yield oldestFirst(history);
    }
    if (history?.key !== key) history = { key, versions: [] };
    if (history.versions.push(version) > MOST_VERSIONS)
      throw refuse(`${key} has more versions than the limit of ${MOST_VERSIONS}: expire some first`);
  }
  if (history) yield oldestFirst(history);
}

/** Trusts a single list, so the caller must ask the server about each object that it expects and does not find. */
export function listedHistories(bucket: ListedBucket): AsyncGenerator<History> {
  const { objects, can, isBrief } = bucket;
  return grouped(
    bucket,
    can.supports.includes('versioning') ? objects.listVersions(undefined, isBrief) : objects.list(),
  );
}

function currentEtag(versions: Version[] = []): string | undefined {
  const top = versions.at(-1);
  return top?.isMarker ? undefined : top?.etag;
}

/** The two lists disagree about a key, as they do after a write between them. */
async function askedAgain({ objects }: ListedBucket, key: string, plain: Version[] | undefined): Promise<History> {
  const versions: Version[] = [];
  for await (const { key: found, ...version } of objects.listVersions(key)) {
    if (found === key) versions.unshift(version);
    else if (versions.length > 0) break;
  }
  // Some servers leave folders out of their versions.
  if (versions.length === 0 && plain && key.endsWith('/')) return { key, versions: plain };
  const found = await objects.probe({ key });
  return {
    key,
    versions,
    isInDoubt: currentEtag(versions) !== (typeof found === 'string' ? undefined : etagIn(found)),
  };
}

/** The list of versions, held against the plain list. */
export async function* checkedHistories(bucket: ListedBucket): AsyncGenerator<History> {
  if (!bucket.can.supports.includes('versioning')) return void (yield* listedHistories(bucket));
  const [all, newest] = await Promise.all([
    Cursor.over(listedHistories(bucket)),
    Cursor.over(grouped(bucket, bucket.objects.list())),
  ]);
  for (let key; (key = Cursor.firstKey(all, newest)) !== undefined;) {
    const [listed, plain] = [await all.take(key), await newest.take(key)];
    const agree = currentEtag(listed?.versions) === currentEtag(plain?.versions);
    yield listed && agree ? listed : await askedAgain(bucket, key, plain?.versions);
  }
}
