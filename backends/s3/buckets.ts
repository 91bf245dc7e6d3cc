import type { JsonObject } from '../../schemas/json.ts';
import { element, elements, textOf, toXml } from '../../s3-documents/xml.ts';
import { permanent } from '../../failures/failure.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import type { BucketApi, FoundBucket, NewBucket } from '../backend.ts';
import { lacksMark } from '../marks.ts';
import { readSubresource } from './client.ts';
import { MarkIndex } from './mark-index.ts';
import { hasObjectLock } from './settings.ts';
import { OWNER_TAG, readTags, writeTags } from './tags.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';

const MOST_PAGES = 1000;
/** As many as MinIO advises for one deployment. */
const MOST_BUCKETS = 500_000;

/** What the reads of every bucket's settings would have been answered at one time. */
export interface BucketExport {
  /** By `performance.now()`. */
  startedAt: number;
  names(): Iterable<string>;
  replyTo(call: Call): { body?: string } | undefined;
}

export interface ExportSource {
  /** Undefined where reading `wanted` buckets one by one is better, or is all that can be done. */
  take(wanted: number, maxAgeMs?: number): Promise<BucketExport | undefined>;
  /** Told of each listing. */
  noteCount(buckets: number): void;
}

const markOn = async (client: ApiClient, name: string): Promise<string | undefined> =>
  (await readTags(client, name))[OWNER_TAG];

const foundWith = (name: string, mark: string | undefined): FoundBucket => ({
  id: name,
  names: [name],
  marks: mark === undefined ? [] : [mark],
});

/** Buckets on a server where the name is the id, and the mark is a tag. */
export class S3Buckets implements BucketApi {
  readonly #client: ApiClient;
  readonly #exports: ExportSource | undefined;
  readonly #index: MarkIndex;
  readonly #listings = new SharedRead(() => this.#listing(), 0);

  constructor(client: ApiClient, exports?: ExportSource) {
    this.#client = client;
    this.#exports = exports;
    this.#index = new MarkIndex(
      () => this.list(),
      (name) => markOn(client, name),
      async (count) => {
        const exported = await exports?.take(count);
        const knowing = exported && client.knowing((call) => Promise.resolve(exported.replyTo(call)));
        return knowing && ((name) => markOn(knowing, name));
      },
    );
  }

  /** The same buckets, read from an export where that has them. `client` knows its replies. */
  exported(client: ApiClient, take: () => Promise<BucketExport | undefined>): BucketApi {
    const find = async (name: string, otherwise: 'findByName' | 'findById'): Promise<FoundBucket | undefined> => {
      const exported = await take();
      if (!exported?.replyTo(readSubresource(name, 'location'))) return this[otherwise](name);
      const mark = await markOn(client, name);
      this.#index.confirm(name, mark, exported.startedAt);
      return foundWith(name, mark);
    };
    const refuse = (): Promise<never> => Promise.reject(permanent('InternalError', 'an export cannot be written to'));
    return {
      list: () => this.list(),
      listAll: async () => {
        const listed = await this.list();
        return [...new Set([...listed, ...((await take())?.names() ?? [])])];
      },
      findByName: (name) => find(name, 'findByName'),
      findById: (id) => find(id, 'findById'),
      findByMark: async (mark, couldBearIt = () => false) => {
        const name = await this.#index.bearerOf(mark, couldBearIt);
        const found = name === undefined ? undefined : await find(name, 'findById');
        return name === undefined || found?.marks.includes(mark) ? found : this.findByMark(mark, couldBearIt);
      },
      emptySince: (bucket) => this.emptySince(bucket),
      forgetMarks: () => this.forgetMarks(),
      hasObjectLock: (name) => hasObjectLock(client, name),
      ...{ create: refuse, addName: refuse, addMark: refuse, replaceMark: refuse, remove: refuse },
    };
  }

  async list(): Promise<string[]> {
    const names = (await this.#listings.fresh()).map((bucket) => textOf(bucket, 'Name'));
    this.#exports?.noteCount(names.length);
    return names;
  }

  async #listing(): Promise<JsonObject[]> {
    const buckets: JsonObject[] = [];
    for (let pages = 0, token = ''; pages < MOST_PAGES && buckets.length <= MOST_BUCKETS; pages++) {
      const query: Record<string, string> = token ? { 'continuation-token': token } : {};
      const page = await this.#client.xml(
        { operation: 'list buckets', method: 'GET', path: [], query, isList: true },
        'ListAllMyBucketsResult',
      );
      for (const bucket of elements(element(page, 'Buckets'), 'Bucket')) buckets.push(bucket);
      token = textOf(page ?? {}, 'ContinuationToken');
      if (!token && buckets.length <= MOST_BUCKETS) return buckets;
    }
    throw permanent(
      'LimitExceeded',
      `the list of buckets is longer than the limit of ${MOST_PAGES} pages, or 500,000 buckets`,
    );
  }

  async findByName(name: string): Promise<FoundBucket | undefined> {
    return (await this.#exists(name)) ? this.#found(name, await markOn(this.#client, name)) : undefined;
  }

  /** A bucket that we know usually has a mark, which saves asking whether it exists. */
  async findById(id: string): Promise<FoundBucket | undefined> {
    const mark = await markOn(this.#client, id);
    return mark !== undefined || (await this.#exists(id)) ? this.#found(id, mark) : undefined;
  }

  async findByMark(
    mark: string,
    couldBearIt: (name: string) => boolean = () => false,
  ): Promise<FoundBucket | undefined> {
    for (;;) {
      const name = await this.#index.bearerOf(mark, couldBearIt);
      const found = name === undefined ? undefined : await this.findById(name);
      if (name === undefined || found?.marks.includes(mark)) return found;
    }
  }

  async emptySince({ id }: FoundBucket): Promise<Date | undefined> {
    const call = { ...readSubresource(id, 'versions'), query: { versions: '', 'max-keys': '1' } };
    const { Version, DeleteMarker } = (await this.#client.xml(call, 'ListVersionsResult')) ?? {};
    if (Version ?? DeleteMarker) return undefined;
    const listed = (await this.#listings.fresh()).find(({ Name }) => Name === id);
    return listed && new Date(textOf(listed, 'CreationDate'));
  }

  forgetMarks(): void {
    this.#index.forget();
  }

  async create({ name, region, objectLock }: NewBucket): Promise<string> {
    const headers: Record<string, string> = objectLock ? { 'x-amz-bucket-object-lock-enabled': 'true' } : {};
    const body =
      region && region !== 'us-east-1' ? toXml('CreateBucketConfiguration', { LocationConstraint: region }) : undefined;
    await this.#client.send({ operation: 'create bucket', method: 'PUT', path: [name], headers, body });
    return name;
  }

  addName({ id }: FoundBucket, name: string): Promise<void> {
    return Promise.reject(permanent('Immutable', `bucket ${id} cannot be renamed to ${name}`));
  }

  addMark(id: string, mark: string): Promise<void> {
    return this.#mark(id, mark);
  }

  replaceMark({ id }: FoundBucket, from: string, to: string): Promise<void> {
    return this.#mark(id, to, from);
  }

  async #mark(id: string, mark: string, replaced?: string): Promise<void> {
    const tags = await readTags(this.#client, id);
    if (
      !lacksMark(
        id,
        [tags[OWNER_TAG]].filter((found) => found !== replaced),
        mark,
      )
    )
      return;
    // Noted first: the write can take effect and still report an error.
    this.#index.note(id, mark);
    await writeTags(this.#client, id, { ...tags, [OWNER_TAG]: mark });
  }

  hasObjectLock(name: string): Promise<boolean> {
    return hasObjectLock(this.#client, name);
  }

  async remove({ id }: FoundBucket): Promise<void> {
    await this.#client.send({ operation: 'delete bucket', method: 'DELETE', path: [id], absent: ['NoSuchBucket'] });
  }

  async #exists(name: string): Promise<boolean> {
    const location = await this.#client.xml(readSubresource(name, 'location', 'NoSuchBucket'), 'LocationConstraint');
    if (!location) this.#index.noteAbsent(name);
    return location !== undefined;
  }

  #found(name: string, mark: string | undefined): FoundBucket {
    this.#index.note(name, mark);
    return foundWith(name, mark);
  }
}
