import { setImmediate as nextTurn } from 'node:timers/promises';
import pMap from 'p-map';
import type { Backend, FoundBucket } from '../backends/contract/backend.ts';
import { asList, type JsonObject } from '../schemas/values/json.ts';
import { noGaps, readEssential, type Gaps } from './gaps.ts';

const BUCKETS_IN_A_TURN = 100;

/** A bucket, and what opens it to the world. */
export interface OpenBucket extends FoundBucket {
  name: string;
  /** Includes, as statements, what its ACL and the server's rights for unsigned requests give. */
  policy?: JsonObject;
  hasAcl?: boolean;
  /** The server lets unsigned requests in, whatever the bucket's own settings say. */
  isOpenedByServer?: boolean;
  isWebsite: boolean;
}

/** On Garage a bucket with no global name is listed by its id. */
export async function readBucket({ buckets, settings }: Backend, name: string): Promise<OpenBucket | undefined> {
  const found = (await buckets.findByName(name)) ?? (await buckets.findById(name));
  if (!found) return undefined;
  const [policy, website] = [await settings.policy?.read(name, found), await settings.website?.read(name, found)];
  const bucket = { ...found, name, policy, isWebsite: website !== undefined };
  const acl = (await buckets.aclOf?.(name)) ?? [];
  const byServer = (await buckets.unsignedRightsOf?.(name, policy)) ?? [];
  if (acl.length + byServer.length === 0) return bucket;
  return {
    ...bucket,
    policy: { Statement: [...asList(policy?.Statement), ...acl, ...byServer] },
    hasAcl: acl.length > 0,
    isOpenedByServer: byServer.length > 0,
  };
}

/** Keeps each bucket in memory only for its visit. Resolves to the buckets that could not be read. */
export async function visitBuckets(
  backend: Backend,
  parallelism: number,
  visit: (bucket: OpenBucket) => Promise<void> | void,
): Promise<Gaps> {
  const { buckets } = backend;
  const gaps = noGaps();
  await pMap(
    (await (buckets.listAll?.() ?? buckets.list())).entries(),
    async ([index, name]) => {
      const visiting = readBucket(backend, name).then((bucket) => bucket && visit(bucket));
      await readEssential(visiting, `bucket ${name}`, gaps);
      // Reads from an export never wait, and would starve the event loop.
      if (index % BUCKETS_IN_A_TURN < parallelism) await nextTurn();
    },
    { concurrency: parallelism },
  );
  return gaps;
}
