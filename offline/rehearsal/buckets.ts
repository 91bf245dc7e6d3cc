import type { BucketApi, FoundBucket, SettingAccess, SettingsApi } from '../../backends/contract/backend.ts';
import { permanent } from '../../failures/failure.ts';
import { notRehearsed, type Overlay } from './overlay.ts';

/** The overlay's topic for buckets, by id. */
const BUCKETS = 'bucket';
/** By name, whether each bucket that the rehearsal made has object lock. */
const MADE = 'made bucket';

export const isRemovedBucket = (id: string, overlay: Overlay): boolean => overlay.isRemoved(BUCKETS, id);

export function rehearsedBuckets(real: BucketApi, overlay: Overlay): BucketApi {
  const changed = (): Map<string, FoundBucket | undefined> => overlay.written<FoundBucket>(BUCKETS);
  const wasMade = (name: string): boolean => overlay.written(MADE).has(name);

  /** `label` is a name or a mark, which never look alike. */
  async function find(label: string, read: () => Promise<FoundBucket | undefined>): Promise<FoundBucket | undefined> {
    const found = await overlay.read('bucket label', label, read);
    if (!found) return undefined;
    return changed().has(found.id)
      ? changed().get(found.id)
      : overlay.ask(`${BUCKETS} ${found.id}`, () => Promise.resolve(found));
  }
  async function put(bucket: FoundBucket): Promise<void> {
    for (const label of [...bucket.names, ...bucket.marks]) await overlay.write('bucket label', label, bucket);
    await overlay.write(BUCKETS, bucket.id, bucket);
  }
  const findByName = (name: string): Promise<FoundBucket | undefined> => find(name, () => real.findByName(name));
  const emptySince = (bucket: FoundBucket): Promise<Date | undefined> =>
    wasMade(bucket.id) ? Promise.resolve(new Date()) : overlay.ask(`age ${bucket.id}`, () => real.emptySince(bucket));

  return {
    findByName,
    findById: (id) => overlay.read(BUCKETS, id, () => real.findById(id)),
    findByMark: (mark, couldBearIt) => find(mark, () => real.findByMark(mark, couldBearIt)),
    emptySince,
    forgetMarks: () => undefined,
    async list() {
      return [...(await overlay.ask('all buckets', () => real.list())), ...overlay.written(MADE).keys()].filter(
        (name) => !isRemovedBucket(name, overlay),
      );
    },
    listWithIds:
      real.listWithIds &&
      (async () => {
        const found = (await overlay.ask('all bucket ids', async () => real.listWithIds?.())) ?? [];
        const made = [...overlay.written(MADE).keys()].map((name) => ({ name, id: name }));
        return [...found, ...made].filter(({ id }) => !isRemovedBucket(id, overlay));
      }),
    async create({ name, objectLock = false }) {
      await overlay.write(MADE, name, objectLock);
      await put({ id: name, names: [name], marks: [] });
      return name;
    },
    addName: (bucket, name) => put({ ...bucket, names: [...bucket.names, name] }),
    async addMark(name, mark) {
      const bucket = await findByName(name);
      if (bucket) await put({ ...bucket, marks: [mark] });
    },
    replaceMark: notRehearsed,
    hasObjectLock: async (name) => (await overlay.read(MADE, name, () => real.hasObjectLock(name))) ?? false,
    async remove(bucket) {
      if (!(await emptySince(bucket)))
        throw permanent('InUse', 'it holds objects, and is deleted as soon as it is empty');
      await overlay.write(BUCKETS, bucket.id, undefined);
    },
  };
}

/** `buckets` are the rehearsed ones. */
export function rehearsedSettings(real: SettingsApi, buckets: BucketApi, overlay: Overlay): SettingsApi {
  async function addAliases(name: string, aliases: string[] = []): Promise<void> {
    const bucket = await buckets.findByName(name);
    for (const alias of aliases) await overlay.write('bucket label', alias, bucket);
  }
  const rehearsed = (setting: string, access: SettingAccess<unknown>): SettingAccess<unknown> => ({
    read(bucket, found) {
      const made = overlay.written<boolean>(MADE);
      if (!made.has(bucket) || overlay.written(setting).has(bucket))
        return overlay.read(setting, bucket, () => access.read(bucket, found));
      // Object lock comes with versioning, and a new bucket has nothing else.
      return Promise.resolve(setting === 'versioning' && made.get(bucket) ? {} : undefined);
    },
    whyIdle: async (bucket, value) =>
      overlay.written(setting).has(bucket) ? undefined : access.whyIdle?.(bucket, value),
    async whyWider(bucket, value) {
      // A setting can be tried only as the server has it, and not as the rehearsal has changed it.
      if (overlay.written(setting).has(bucket) || overlay.written(MADE).has(bucket)) return undefined;
      return overlay.ask(`wider ${setting} ${bucket}`, async () => access.whyWider?.(bucket, value));
    },
    withoutDefaults: (shown, declared) => (access.withoutDefaults ? access.withoutDefaults(shown, declared) : shown),
    async write(bucket, value) {
      await overlay.write(setting, bucket, value);
      if (setting === 'aliases') await addAliases(bucket, value as string[] | undefined);
    },
  });
  return Object.fromEntries(
    Object.entries<SettingAccess<unknown>>(real).map(([name, access]) => [name, rehearsed(name, access)]),
  );
}
