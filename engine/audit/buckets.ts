import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Backend, FoundBucket } from '../../backends/backend.ts';
import { forEach } from '../../concurrency/for-each.ts';
import { judgeBy, reachOf, statementsAbout, type Reach } from '../../s3-documents/abilities.ts';
import { asList, type JsonObject } from '../../schemas/json.ts';
import { unlessRefused } from './unseen.ts';

const BUCKETS_IN_A_TURN = 100;

/** A bucket, and what opens it to the world. */
export interface OpenBucket extends FoundBucket {
  name: string;
  /** With what its ACL gives. */
  policy?: JsonObject;
  hasAcl?: boolean;
  isWebsite: boolean;
}

/** On Garage a bucket with no global name is listed by its id. */
export async function readBucket({ buckets, settings }: Backend, name: string): Promise<OpenBucket | undefined> {
  const found = (await buckets.findByName(name)) ?? (await buckets.findById(name));
  if (!found) return undefined;
  const [policy, website] = [await settings.policy?.read(name, found), await settings.website?.read(name, found)];
  const bucket = { ...found, name, policy, isWebsite: website !== undefined };
  const acl = (await buckets.aclOf?.(name)) ?? [];
  return acl.length > 0
    ? { ...bucket, policy: { Statement: [...asList(policy?.Statement), ...acl] }, hasAcl: true }
    : bucket;
}

/** Holds none of them for longer than its visit. Resolves to those that the server would not tell of, in words. */
export async function visitBuckets(
  backend: Backend,
  parallelism: number,
  visit: (bucket: OpenBucket) => Promise<void> | void,
): Promise<string[]> {
  const { buckets } = backend;
  const unseen: string[] = [];
  await forEach((await (buckets.listAll?.() ?? buckets.list())).entries(), parallelism, async ([index, name]) => {
    const visiting = readBucket(backend, name).then((bucket) => bucket && visit(bucket));
    await unlessRefused(visiting, `bucket ${name}`, unseen);
    // An export answers at once, and would leave other work no turn.
    if (index % BUCKETS_IN_A_TURN < parallelism) await nextTurn();
  });
  return unseen;
}

/** What its policy allows to an unsigned request. */
export function anonymousReach({ name, policy }: OpenBucket): Reach {
  return reachOf(judgeBy(statementsAbout(policy, ''), name));
}
