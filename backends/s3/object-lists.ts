import { setImmediate as nextTurn } from 'node:timers/promises';
import { unexpectedReply } from '../../failures/classify.ts';
import { element, elements, textOf } from '../../s3-documents/xml.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import type { Keys } from '../contract/backend.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import { decodeXml } from '../http/decoding.ts';
import { byBytes, type Headers, type ListedObject } from '../contract/objects.ts';

/** A usual page is parsed with no pause. */
const PAGE_BYTES = 512 * 1024;
const VERSIONS = 'ListVersionsResult';
/** Over a third of a list of versions, which nothing reads and no request can leave out. */
const OWNER = /<Owner><ID>[^<]*<\/ID><DisplayName>[^<]*<\/DisplayName><\/Owner>/g;
const ARCHIVES = ['GLACIER', 'DEEP_ARCHIVE'];

/** Keys are asked for URL-encoded, because XML cannot hold every character. MinIO writes a space as "+". */
function decoded(page: JsonObject, text: string): string {
  try {
    return page.EncodingType === 'url' ? decodeURIComponent(text.replaceAll('+', ' ')) : text;
  } catch {
    throw unexpectedReply('list objects');
  }
}

/** A document is read by the names of its elements, which would lose the order of versions and markers among each other. */
function asVersions(body: Buffer): Buffer {
  const text = body
    .toString('latin1')
    .replaceAll('<DeleteMarker>', '<Version><IsMarker>true</IsMarker>')
    .replaceAll('</DeleteMarker>', '</Version>');
  return Buffer.from(text.replace(OWNER, ''), 'latin1');
}

async function pageOf(client: ApiClient, bucket: string, root: string, more: Partial<Call>): Promise<JsonObject> {
  const query = { 'encoding-type': 'url', ...more.query };
  const call: Call = { operation: 'list objects', method: 'GET', path: [bucket], isList: true, ...more, query };
  const decode = (body: Buffer): Promise<JsonObject | undefined> =>
    decodeXml(root === VERSIONS ? asVersions(body) : body, [root], PAGE_BYTES);
  return (await client.read(call, decode)) ?? {};
}

function listed(page: JsonObject, entry: JsonObject): ListedObject {
  const object: ListedObject = {
    key: decoded(page, textOf(entry, 'Key')),
    etag: textOf(entry, 'ETag').replaceAll('"', ''),
    size: Number(entry.Size ?? 0),
    modifiedAt: Date.parse(textOf(entry, 'LastModified')),
  };
  const storageClass = textOf(entry, 'StorageClass');
  if (storageClass && storageClass !== 'STANDARD') object.storageClass = storageClass;
  if (ARCHIVES.includes(storageClass)) object.isArchived = true;
  return object;
}

/** MinIO lists all of an object's metadata, which always has a type. RustFS lists only the user's. */
function addDetails(version: ListedObject, entry: JsonObject): void {
  const tags = textOf(entry, 'UserTags');
  version.tags = tags ? Object.fromEntries(new URLSearchParams(tags)) : {};
  const headers: Headers = {};
  for (const [name, value] of Object.entries(element(entry, 'UserMetadata')))
    headers[name.toLowerCase()] = String(value);
  if ('content-type' in headers) version.headers = headers;
}

interface VersionInPage {
  version: ListedObject;
  isLatest: boolean;
}

function comesFirst(a: VersionInPage, b: VersionInPage): boolean {
  const byKey = byBytes(a.version.key, b.version.key);
  return (byKey || Number(b.isLatest) - Number(a.isLatest) || b.version.modifiedAt - a.version.modifiedAt) < 0;
}

/**
 * Some servers give a page's markers apart from its versions, and only then do dates say where they lie.
 * They are not trusted further: SeaweedFS gives a version a new date when it is locked.
 */
function withMarkersInPlace(entries: VersionInPage[]): VersionInPage[] {
  const turns = entries.filter(
    ({ version }, index) => index > 0 && version.isMarker !== entries[index - 1]?.version.isMarker,
  );
  if (turns.length !== 1) return entries;
  const markers = entries.filter(({ version }) => version.isMarker);
  const merged: VersionInPage[] = [];
  for (const entry of entries.filter(({ version }) => !version.isMarker)) {
    while (markers[0] && comesFirst(markers[0], entry)) merged.push(...markers.splice(0, 1));
    merged.push(entry);
  }
  return [...merged, ...markers];
}

type Query = Record<string, string>;

/** The server makes the next page while the caller works on this one. */
async function* pagesOf(
  read: (from: Query) => Promise<JsonObject>,
  after: (page: JsonObject) => Query,
): AsyncGenerator<JsonObject> {
  for (let coming: Promise<JsonObject> | undefined = read({}); coming;) {
    const page: JsonObject = await coming;
    coming = page.IsTruncated === 'true' ? read(after(page)) : undefined;
    // A caller that stops early never asks for it.
    coming?.catch(() => undefined);
    // The request leaves only in a later turn of the event loop.
    if (coming) await nextTurn();
    yield page;
  }
}

export interface VersionPage {
  versions: ListedObject[];
  /** With a delimiter. */
  folders: string[];
  isLast: boolean;
}

/** With `metadata` in the query, MinIO and RustFS add each version's tags, and RustFS has markers in their places. */
export async function* versionPages(
  client: ApiClient,
  bucket: string,
  as: Keys,
  query: Query,
): AsyncGenerator<VersionPage> {
  const pages = pagesOf(
    (from) => pageOf(client, bucket, VERSIONS, { as, isSlow: true, query: { versions: '', ...query, ...from } }),
    (page) => ({
      'key-marker': decoded(page, textOf(page, 'NextKeyMarker')),
      'version-id-marker': textOf(page, 'NextVersionIdMarker'),
    }),
  );
  for await (const page of pages) {
    const versions = elements(page, 'Version').map((entry) => {
      const version: ListedObject = listed(page, entry);
      version.id = textOf(entry, 'VersionId') || 'null';
      if (entry.IsMarker === 'true') version.isMarker = true;
      else if (query.metadata) addDetails(version, entry);
      return { version, isLatest: entry.IsLatest === 'true' };
    });
    yield {
      versions: (query.metadata ? versions : withMarkersInPlace(versions)).map(({ version }) => version),
      folders: elements(page, 'CommonPrefixes').map((entry) => decoded(page, textOf(entry, 'Prefix'))),
      isLast: page.IsTruncated !== 'true',
    };
  }
}

export async function* listObjects(
  client: ApiClient,
  bucket: string,
  more: Partial<Call>,
): AsyncGenerator<ListedObject> {
  const pages = pagesOf(
    (from) =>
      pageOf(client, bucket, 'ListBucketResult', { ...more, query: { 'list-type': '2', ...more.query, ...from } }),
    (page) => ({ 'continuation-token': textOf(page, 'NextContinuationToken') }),
  );
  for await (const page of pages) for (const entry of elements(page, 'Contents')) yield listed(page, entry);
}
