import type { KeyGrant } from '../../../backends/keyring.ts';
import { permanent, transient, type Failure } from '../../../failures/failure.ts';
import type { Bucket } from '../../../schemas/bucket.ts';
import { variablesOf, type Grant } from '../../../schemas/items/access-key.ts';
import type { Access } from '../../../schemas/keys.ts';
import { namespaceOf, objectKey } from '../../../schemas/resource.ts';
import type { Context } from '../../reconciler.ts';

export interface ResolvedGrants {
  grants: KeyGrant[];
  bucketNames: Record<string, string>;
  /** For each grant that is withheld, whole or in part. */
  obstacles: Failure[];
}

/** `access`: as much of the grant as may be given. */
interface Resolution {
  target?: Pick<KeyGrant, 'bucket' | 'bucketId'>;
  access?: Access;
  obstacle?: Failure;
}

function commonTo(wanted: Access, given: Access[]): Access | undefined {
  const has = (level: Access): boolean => given.includes(level) || given.includes('ReadWrite');
  if (has(wanted)) return wanted;
  return wanted === 'ReadWrite' ? (['Read', 'Write'] as const).find(has) : undefined;
}

/** How much of `access` a Bucket gives another namespace. */
export function sharedAccess({ spec }: Bucket, namespace: string, access: Access): Access | undefined {
  const consents = spec.sharedWith?.filter((consent) => consent.namespace === namespace) ?? [];
  return commonTo(
    access,
    consents.map((consent) => consent.access),
  );
}

async function byName(name: string, access: Access, context: Context): Promise<Resolution> {
  const found = await context.backend.buckets.findByName(name);
  const isComing = context.mode.trustsDeclared && context.declared('Bucket', name) === 'Ready';
  if (found ?? isComing) return { target: { bucket: name, bucketId: found?.id }, access };
  return { obstacle: transient('WaitingForBucket', `waiting for bucket ${name}, which is not on the server`) };
}

/** Its status counts only if the server agrees that the bucket is there, and is no one else's. */
async function bucketOf(
  { spec, status = {} }: Bucket,
  isReady: boolean,
  context: Context,
): Promise<Resolution['target']> {
  const { backend, serverId, mode } = context;
  const { bucketId, bucketName: bucket = spec.name, ownerMark } = status;
  if (bucketId === undefined) return mode.trustsDeclared && isReady ? { bucket } : undefined;
  const found = status.serverId === serverId ? await backend.buckets.findById(bucketId) : undefined;
  return found?.marks.every((mark) => mark === ownerMark) ? { bucket, bucketId } : undefined;
}

async function byReference(key: string, namespace: string, access: Access, context: Context): Promise<Resolution> {
  const { item, state } = context.find('Bucket', { resource: key }) ?? {};
  const bucket = item as Bucket | undefined;
  if (key.startsWith(`${namespace}/`)) {
    const target = bucket && (await bucketOf(bucket, state === 'Ready', context));
    const why = bucket ? 'which has no bucket yet' : 'which does not exist on this store';
    return target
      ? { target, access }
      : { obstacle: transient('WaitingForBucket', `waiting for Bucket ${key}, ${why}`) };
  }
  // One message for every cause, so that it tells nothing of the other namespace.
  const obstacle = permanent(
    'NotShared',
    `no Bucket ${key} gives namespace ${namespace} ${access} access: ask its owner to set sharedWith`,
  );
  const mayConsent = bucket && !bucket.metadata.deletionTimestamp && context.grantTo(namespaceOf(bucket)) !== 'none';
  const given = mayConsent ? sharedAccess(bucket, namespace, access) : undefined;
  const target = bucket && given && (await bucketOf(bucket, state === 'Ready', context));
  return target ? { target, access: given, obstacle: given === access ? undefined : obstacle } : { obstacle };
}

function resolve(
  { bucket, bucketRef, access, prefix }: Grant,
  namespace: string,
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
    return byReference(objectKey(bucketRef.namespace ?? namespace, bucketRef.name), namespace, access, context);
  if (context.grant === 'own') return byName(bucket ?? '', access, context);
  return { obstacle: permanent('NotShared', "only the store's own namespace may name a bucket: use bucketRef") };
}

/** Garage has one grant for a key and a bucket. */
function merged(grants: KeyGrant[], grant: KeyGrant): KeyGrant[] {
  const same = grants.find(({ bucket, prefix }) => bucket === grant.bucket && prefix === grant.prefix);
  if (!same) return [...grants, grant];
  return grants.map((other) =>
    other === same && same.access !== grant.access ? { ...same, access: 'ReadWrite' } : other,
  );
}

/** A grant that cannot be given holds back no other. */
export async function resolveGrants(written: Grant[], namespace: string, context: Context): Promise<ResolvedGrants> {
  const resolved: ResolvedGrants = { grants: [], bucketNames: {}, obstacles: [] };
  for (const [index, grant] of written.entries()) {
    const { target, access, obstacle } = await resolve(grant, namespace, context);
    if (obstacle) resolved.obstacles.push(obstacle.with({ path: ['spec', 'grants', index] }));
    if (!target || !access) continue;
    resolved.grants = merged(resolved.grants, { ...target, access, prefix: grant.prefix });
    for (const variable of variablesOf(grant, written)) resolved.bucketNames[variable] = target.bucket;
  }
  return resolved;
}
