import { byBytes, etagIn, type BucketObjects, type Headers, type ListedObject } from '../backends/contract/objects.ts';

/** An object or a delete marker, without its key. */
export type Version = Omit<ListedObject, 'key'>;

export const hasId = ({ id = 'null' }: Pick<Version, 'id'>): boolean => id !== 'null';

/** What tells a version from every other that its key has had on that server. */
export const identityOf = (version: Version): string =>
  hasId(version) ? `${version.id}` : `${version.etag} ${version.size} ${version.modifiedAt}`;

export const byIdentity = (versions: Version[] = []): Map<string, Version> =>
  new Map(versions.map((version) => [identityOf(version), version]));

/** A version without its tags and headers, which can change while it stays the same version. */
export const withoutDetails = ({ id, size, etag, modifiedAt, isMarker }: Version): Version => ({
  id,
  size,
  etag,
  modifiedAt,
  isMarker,
});

/** Last-Modified has a date only to the second, and a list has it finer. */
export const isSameSecond = (header: string | undefined, ms: number): boolean =>
  Math.abs(Date.parse(header ?? '') - ms) < 1000;

/** Whether a reply's headers have this version's ETag and date. */
export const describes = (headers: Headers, { etag, modifiedAt }: Version): boolean =>
  etagIn(headers) === etag && isSameSecond(headers['last-modified'], modifiedAt);

/** Asks the server itself, whatever its lists say. */
export async function stillHas(objects: BucketObjects, key: string, version: Version): Promise<boolean> {
  const found = await objects.probe({ key, id: version.id });
  if (found === 'absent' || found === 'marker') return found === 'marker' && version.isMarker === true;
  return hasId(version) || describes(found, version);
}

/** A sorted list, and the entry that it has come to. */
export class Cursor<T extends { key: string }> {
  readonly #list: AsyncIterator<T, undefined>;
  #head: T | undefined;

  private constructor(list: AsyncIterator<T, undefined>) {
    this.#list = list;
  }

  static async over<T extends { key: string }>(list: AsyncIterator<T, undefined>): Promise<Cursor<T>> {
    const cursor = new Cursor(list);
    cursor.#head = (await list.next()).value;
    return cursor;
  }

  /** Undefined once all the lists have ended. */
  static firstKey(...cursors: Cursor<{ key: string }>[]): string | undefined {
    let first: string | undefined;
    for (const cursor of cursors) {
      const key = cursor.#head?.key;
      if (key !== undefined && (first === undefined || byBytes(key, first) < 0)) first = key;
    }
    return first;
  }

  async take(key: string): Promise<T | undefined> {
    const taken = this.#head?.key === key ? this.#head : undefined;
    if (taken) this.#head = (await this.#list.next()).value;
    return taken;
  }
}
