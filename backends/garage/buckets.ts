import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import type { BucketApi, FoundBucket } from '../contract/backend.ts';
import { lacksMark } from '../marks.ts';
import { isBucketId, type GarageAdmin, type GarageBucket } from './admin.ts';

const isMark = (alias: string): boolean => alias.startsWith(`${RESERVED_NAME_PREFIX}o.`);

const INFO = new WeakMap<FoundBucket, GarageBucket>();

/** The reply that a bucket was found in has most of its settings too, which saves a call. */
export async function infoOf(admin: GarageAdmin, name: string, found: FoundBucket | undefined): Promise<GarageBucket> {
  return (found && INFO.get(found)) ?? admin.bucket(name);
}

export const namesOf = ({ globalAliases }: GarageBucket): string[] =>
  globalAliases.filter((alias) => !isMark(alias)).sort();

function found(info: GarageBucket): FoundBucket {
  const bucket = { id: info.id, names: namesOf(info), marks: info.globalAliases.filter(isMark).sort() };
  INFO.set(bucket, info);
  return bucket;
}

/** A name with a dot is usually a website's host, which came later. */
function plainestName(bucket: GarageBucket): string {
  const names = namesOf(bucket);
  return names.find((name) => !name.includes('.')) ?? names[0] ?? bucket.id;
}

/** Buckets on Garage, where names and marks are both global aliases. */
export function garageBuckets(admin: GarageAdmin): BucketApi {
  const find = async (query: Parameters<GarageAdmin['findBucket']>[0]): Promise<FoundBucket | undefined> => {
    const bucket = await admin.findBucket(query);
    return bucket && found(bucket);
  };
  const addAlias = ({ id }: { id: string }, globalAlias: string): Promise<void> =>
    admin.post('AddBucketAlias', {}, { bucketId: id, globalAlias });
  return {
    list: async () => (await admin.list<GarageBucket>('ListBuckets')).map((bucket) => plainestName(bucket)),
    async listWithIds() {
      const named = (await admin.list<GarageBucket>('ListBuckets')).filter((bucket) => namesOf(bucket).length > 0);
      return named.map((bucket) => ({ name: plainestName(bucket), id: bucket.id }));
    },
    findByName: (globalAlias) => find({ globalAlias }),
    findByMark: (globalAlias) => find({ globalAlias }),
    findById: (id) => (isBucketId(id) ? find({ id }) : Promise.resolve(undefined)),
    async emptySince({ id }) {
      const bucket = await admin.findBucket({ id });
      return bucket?.objects === 0 && bucket.unfinishedUploads === 0 ? new Date(bucket.created) : undefined;
    },
    forgetMarks: () => undefined,
    async create({ name, mark }) {
      // The bucket is created with the mark as its first alias, so that no crash leaves an unmarked bucket.
      await admin.post('CreateBucket', {}, { globalAlias: mark ?? name });
      // Two nodes can both accept one alias. The bucket that it names afterwards is the one that counts.
      const bucket = await admin.bucket(mark ?? name);
      if (mark) await addAlias(bucket, name);
      return bucket.id;
    },
    addName: addAlias,
    async addMark(name, mark) {
      const bucket = found(await admin.bucket(name));
      if (lacksMark(name, bucket.marks, mark)) await addAlias(bucket, mark);
    },
    async replaceMark({ id }, from, to) {
      const { marks = [] } = (await find({ id })) ?? {};
      const others = marks.filter((mark) => mark !== from);
      if (lacksMark(id, others, to)) await addAlias({ id }, to);
      if (marks.includes(from)) await admin.post('RemoveBucketAlias', {}, { bucketId: id, globalAlias: from });
    },
    hasObjectLock: () => Promise.resolve(false),
    remove: ({ id }) => admin.post('DeleteBucket', { id }, undefined, 'NoSuchBucket'),
  };
}
