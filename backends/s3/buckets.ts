import { toXml } from '../../s3-documents/xml.ts';
import { permanent } from '../../failures/failure.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import type { BucketApi, FoundBucket, NewBucket } from '../contract/backend.ts';
import { READ_ONLY, type Wanted } from '../contract/bulk.ts';
import { sharedFinds } from '../shared-finds.ts';
import { lacksMark } from '../marks.ts';
import { readSubresource } from './client.ts';
import { MarkIndex, type ReadMark } from './mark-index.ts';
import { hasObjectLock, readVersioning } from './settings/settings.ts';
import { markInTags, type OpenMark } from './settings/tags.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { creationOf, listBuckets, namesIn, type BucketList } from './bucket-list.ts';

/** The replies to reads of every bucket's settings, as they were at one time. */
export interface BucketExport {
  /** By `performance.now()`. */
  startedAt: number;
  names(): Iterable<string>;
  replyTo(call: Call): { body?: string } | undefined;
}

export interface ExportSource {
  /** Undefined where reading `wanted` buckets one by one is better, or is all that can be done. */
  take(wanted: number, maxAgeMs?: number): Promise<BucketExport | undefined>;
  /** Is told how many buckets each listing had. */
  noteCount(buckets: number): void;
}

export interface BucketSources {
  exports?: ExportSource;
  openMark?: OpenMark;
  listings?: Pick<SharedRead<BucketList>, 'fresh'>;
}

const markOn = async (client: ApiClient, name: string): Promise<string | undefined> =>
  (await markInTags(client)(name)).mark;

function marksIn(exported: BucketExport, client: ApiClient): ReadMark {
  const knowing = client.knowing((call) => Promise.resolve(exported.replyTo(call)));
  return (name) => markOn(knowing, name);
}

export async function bucketExists(client: ApiClient, name: string): Promise<boolean> {
  const call = readSubresource(name, 'location', 'NoSuchBucket');
  return (await client.xml(call, 'LocationConstraint', 'CreateBucketConfiguration')) !== undefined;
}

export async function createBucket(client: ApiClient, { name, region, objectLock }: NewBucket): Promise<void> {
  const headers: Record<string, string> = objectLock ? { 'x-amz-bucket-object-lock-enabled': 'true' } : {};
  const body =
    region && region !== 'us-east-1' ? toXml('CreateBucketConfiguration', { LocationConstraint: region }) : undefined;
  await client.send({ operation: 'create bucket', method: 'PUT', path: [name], headers, body });
}

export async function deleteBucket(client: ApiClient, name: string): Promise<void> {
  await client.send({ operation: 'delete bucket', method: 'DELETE', path: [name], absent: ['NoSuchBucket'] });
}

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
  readonly #listings: Pick<SharedRead<BucketList>, 'fresh'>;
  readonly #openMark: OpenMark;

  constructor(client: ApiClient, { exports, openMark, listings }: BucketSources = {}) {
    this.#client = client;
    this.#exports = exports;
    this.#openMark = openMark ?? markInTags(client);
    this.#listings = listings ?? new SharedRead(() => listBuckets(client), 0);
    this.#index = new MarkIndex(
      () => this.list(),
      (name) => this.#markOn(name),
      async (count) => {
        const exported = await exports?.take(count);
        return exported && marksIn(exported, client);
      },
    );
  }

  /** The same buckets, read from an export where that has them. `client` knows its replies. */
  exported(client: ApiClient, take: () => Promise<BucketExport | undefined>, wanted: () => Wanted): BucketApi {
    const alone = {
      findByName: sharedFinds((name) => this.findByName(name), wanted),
      findById: sharedFinds((id) => this.findById(id), wanted),
    };
    const find = async (name: string, otherwise: 'findByName' | 'findById'): Promise<FoundBucket | undefined> => {
      const exported = await take();
      if (!exported?.replyTo(readSubresource(name, 'location'))) return alone[otherwise](name);
      const mark = await markOn(client, name);
      this.#index.confirm(name, mark, exported.startedAt);
      return foundWith(name, mark);
    };
    return {
      list: () => this.list(),
      listAll: async () => {
        const listed = await this.list();
        return [...new Set([...listed, ...((await take())?.names() ?? [])])];
      },
      isExported: async () => (await take()) !== undefined,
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
      ...READ_ONLY,
    };
  }

  async list(): Promise<string[]> {
    const names = namesIn(await this.#listings.fresh());
    this.#exports?.noteCount(names.length);
    return names;
  }

  async findByName(name: string): Promise<FoundBucket | undefined> {
    return (await this.#exists(name)) ? this.#found(name, await this.#markOn(name)) : undefined;
  }

  /** A bucket that we know usually has a mark, which saves asking whether it exists. */
  async findById(id: string): Promise<FoundBucket | undefined> {
    const mark = await this.#markOn(id);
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
    return (Version ?? DeleteMarker) ? undefined : creationOf(await this.#listings.fresh(), id);
  }

  learnMarks(): Promise<void> {
    return this.#index.learn(async () => {
      const exported = await this.#exports?.take(Infinity);
      return exported && { ...exported, readMark: marksIn(exported, this.#client) };
    });
  }

  forgetMarks(): void {
    this.#index.forget();
  }

  async create(bucket: NewBucket): Promise<string> {
    await createBucket(this.#client, bucket);
    return bucket.name;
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
    const current = await this.#openMark(id);
    if (!lacksMark(id, current.mark === replaced ? [] : [current.mark], mark)) return;
    // Noted first: the write can take effect and still report an error.
    this.#index.note(id, mark);
    await current.write(mark);
  }

  async #markOn(name: string): Promise<string | undefined> {
    return (await this.#openMark(name)).mark;
  }

  hasObjectLock(name: string): Promise<boolean> {
    return hasObjectLock(this.#client, name);
  }

  async hasSuspendedVersioning(name: string): Promise<boolean> {
    return (await readVersioning(this.#client, name))?.Status === 'Suspended';
  }

  remove({ id }: FoundBucket): Promise<void> {
    return deleteBucket(this.#client, id);
  }

  async #exists(name: string): Promise<boolean> {
    const exists = await bucketExists(this.#client, name);
    if (!exists) this.#index.noteAbsent(name);
    return exists;
  }

  #found(name: string, mark: string | undefined): FoundBucket {
    this.#index.note(name, mark);
    return foundWith(name, mark);
  }
}
