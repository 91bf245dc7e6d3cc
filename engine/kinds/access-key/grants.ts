import type { KeyGrant } from '../../../backends/keyring.ts';
import { permanent, transient, type Failure } from '../../../failures/failure.ts';
import type { Bucket } from '../../../schemas/bucket.ts';
import { variablesOf, type Grant } from '../../../schemas/items/access-key.ts';
import type { Access } from '../../../schemas/keys.ts';
import { namespaceOf, objectKey } from '../../../schemas/resource.ts';
import type { Context } from '../../reconciler.ts';
import type { Capabilities } from '../../../backends/capabilities.ts';
import { includesAccess, withGrant } from '../../keys/grant-sets.ts';
import { isSuffixed, ownerMark } from '../bucket/naming.ts';

export interface ResolvedGrants {
  grants: KeyGrant[];
  bucketNames: Record<string, string>;
  /** For each grant that is withheld, whole or in part. */
  obstacles: Failure[];
  /** The buckets that were found by their marks, because their Buckets do not tell yet. */
  byMark: string[];
}

/** `levels`: as much of the grant as may be given. */
interface Resolution {
  target?: Pick<KeyGrant, 'bucket' | 'bucketId'>;
  levels?: Access[];
  obstacle?: Failure;
  isByMark?: boolean;
}

export interface Asker {
  namespace: string;
  /** Whether it came back with its Secret and without its status, and has not found all its Buckets since. */
  isRestored(): Promise<boolean>;
}

/** How much of `access` a Bucket gives another namespace. Consents add up to their union, and no more. */
export function sharedAccess({ spec }: Bucket, namespace: string, access: Access): Access[] {
  const given = spec.sharedWith?.filter((consent) => consent.namespace === namespace) ?? [];
  const isGiven = (level: Access): boolean => given.some((consent) => includesAccess(consent.access, level));
  if (isGiven(access)) return [access];
  return access === 'ReadWrite' ? (['Read', 'Write'] as const).filter(isGiven) : [];
}

async function byName(name: string, access: Access, context: Context): Promise<Resolution> {
  const found = await context.backend.buckets.findByName(name);
  if (found) return { target: { bucket: name, bucketId: found.id }, levels: [access] };
  return { obstacle: transient('WaitingForBucket', `waiting for bucket ${name}, which is not on the server`) };
}

/** Its status counts only if the server agrees that the bucket is there, and is no one else's. */
async function bucketOf({ spec, status = {} }: Bucket, { backend, serverId }: Context): Promise<Resolution['target']> {
  const { bucketId, bucketName: bucket = spec.name, ownerMark } = status;
  if (bucketId === undefined) return undefined;
  const found = status.serverId === serverId ? await backend.buckets.findById(bucketId) : undefined;
  return found?.marks.every((mark) => mark === ownerMark) ? { bucket, bucketId } : undefined;
}

/** For a key that was restored before its Bucket. The mark says whose the bucket is. */
async function bucketByMark(key: string, { backend, clusterId }: Context): Promise<Resolution['target']> {
  const [namespace = '', name = ''] = key.split('/');
  const found = clusterId ? await backend.buckets.findByMark(ownerMark(namespace, name, clusterId)) : undefined;
  const bucket = found?.names.find(isSuffixed) ?? found?.names[0];
  return found && bucket !== undefined ? { bucket, bucketId: found.id } : undefined;
}

async function byReference(key: string, access: Access, asker: Asker, context: Context): Promise<Resolution> {
  const { namespace } = asker;
  const bucket = context.find('Bucket', { resource: key })?.item as Bucket | undefined;
  const isUnsettled = bucket?.status?.bucketId === undefined;
  const findTarget = async (): Promise<Resolution> => {
    const target = bucket && (await bucketOf(bucket, context));
    if (target || !isUnsettled || !(await asker.isRestored())) return { target };
    return { target: await bucketByMark(key, context), isByMark: true };
  };

  if (key.startsWith(`${namespace}/`)) {
    const found = await findTarget();
    const why = bucket ? 'which has no bucket yet' : 'which does not exist on this store';
    const obstacle = transient('WaitingForBucket', `waiting for Bucket ${key}, ${why}`);
    return { ...found, levels: [access], obstacle: found.target && !found.isByMark ? undefined : obstacle };
  }
  // One message for every cause, so that it tells nothing of the other namespace.
  const obstacle = permanent(
    'NotShared',
    `no Bucket ${key} gives namespace ${namespace} ${access} access: ask its owner to set sharedWith`,
  );
  const mayConsent =
    bucket && !bucket.metadata.deletionTimestamp && context.permissionOf(namespaceOf(bucket)) !== 'none';
  const levels = mayConsent ? sharedAccess(bucket, namespace, access) : [];
  const found = levels.length > 0 ? await findTarget() : {};
  const isWhole = levels.includes(access) || (levels.length > 1 && context.backend.capabilities.writeDeletes);
  return { ...found, levels, obstacle: found.target && isWhole ? undefined : obstacle };
}

function resolve(
  { bucket, bucketRef, access, prefix }: Grant,
  asker: Asker,
  context: Context,
): Promise<Resolution> | Resolution {
  const { title, supports } = context.backend.capabilities;
  if (prefix && !supports.includes('grants by prefix'))
    return {
      obstacle: permanent(
        'Unsupported',
        `${title} does not support grants by prefix: remove prefix, or use a bucket of its own`,
      ),
    };
  if (bucketRef)
    return byReference(objectKey(bucketRef.namespace ?? asker.namespace, bucketRef.name), access, asker, context);
  if (context.permission === 'own') return byName(bucket ?? '', access, context);
  return { obstacle: permanent('NotShared', "only the store's own namespace may name a bucket: use bucketRef") };
}

/** Where Write deletes, the server has one grant for Read and Write together. */
function added(grants: KeyGrant[], grant: KeyGrant, { writeDeletes }: Capabilities): KeyGrant[] {
  const completes = grants.some(({ bucket, access }) => bucket === grant.bucket && access !== grant.access);
  return withGrant(grants, writeDeletes && completes ? { ...grant, access: 'ReadWrite' } : grant);
}

/** A grant that cannot be given holds back no other. */
export async function resolveGrants(written: Grant[], asker: Asker, context: Context): Promise<ResolvedGrants> {
  const resolved: ResolvedGrants = { grants: [], bucketNames: {}, obstacles: [], byMark: [] };
  for (const [index, grant] of written.entries()) {
    const { target, levels = [], obstacle, isByMark } = await resolve(grant, asker, context);
    if (obstacle) resolved.obstacles.push(obstacle.with({ path: ['spec', 'grants', index] }));
    if (!target) continue;
    if (isByMark) resolved.byMark.push(target.bucket);
    for (const access of levels)
      resolved.grants = added(
        resolved.grants,
        { ...target, access, prefix: grant.prefix },
        context.backend.capabilities,
      );
    for (const variable of variablesOf(grant, written)) resolved.bucketNames[variable] = target.bucket;
  }
  return resolved;
}
