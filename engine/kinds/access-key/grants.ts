import { type KeyGrant, ALL_BUCKETS } from '../../../backends/contract/keyring.ts';
import { permanent, transient, type Failure, asFailure, together } from '../../../failures/failure.ts';
import type { Bucket } from '../../../schemas/kinds/bucket/bucket.ts';
import { variablesOf, type Grant } from '../../../schemas/kinds/access-key/access-key.ts';
import type { Access, Protections } from '../../../schemas/keys/keys.ts';
import { keyOf, namespaceOf, objectKey, isLeaving } from '../../../schemas/resource.ts';
import type { Context, Advisory } from '../../loop/reconciler.ts';
import { isSuffixed, ownerMark, IN_TRANSIT } from '../bucket/naming.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import { withProtections } from '../../keys/protections.ts';
import { sharedAccess, sharedProtections } from './consent.ts';
import { withoutWritesTo } from '../../../backends/grant-sets.ts';
import type { Reason } from '../../../schemas/reasons/reasons.ts';

export interface ResolvedGrants {
  grants: KeyGrant[];
  /** A key keeps these as far as it has them, and gains none. */
  inDoubt: KeyGrant[];
  bucketNames: Record<string, string>;
  /** For each grant that is withheld, whole or in part. */
  obstacles: Failure[];
  advisory?: Advisory;
  /** A bucket was found by its mark, because its Bucket does not tell yet. */
  isByMark?: boolean;
  /** By the key of each other namespace's Bucket, its bucket's name. */
  sharedBuckets?: Record<string, string>;
}

/** What the first key waits for: a pod that starts with the first Secret never sees a name that is added later. */
export const BUCKETS = 'buckets';
const NOT_ON_THIS_SERVER: (Reason | undefined)[] = ['Unsupported', 'RiskNotAccepted'];

type Target = Pick<KeyGrant, 'bucket' | 'bucketId'>;

interface Resolution {
  targets?: Target[];
  /** As much of the grant as may be given. */
  levels?: Access[];
  /** By default, as the grant asks. */
  protections?: Protections;
  obstacle?: Failure;
  isByMark?: boolean;
  isInDoubt?: boolean;
  /** Its Bucket may be about to get what the grant needs. */
  isPending?: boolean;
}

export interface Asker {
  namespace: string;
  /** Its Secret is ours to write, and must not name a bucket that lacks its data. */
  isGenerated: boolean;
  hasKeyHere: boolean;
  /** As its status has them. */
  sharedBuckets?: Record<string, string>;
  /** Whether it came back with its Secret and without its status, and has not found all its Buckets since. */
  isRestored(): Promise<boolean>;
}

async function byName(name: string, access: Access, { isGenerated }: Asker, context: Context): Promise<Resolution> {
  const found = await context.backend.buckets.findByName(name);
  const declared = context.find('Bucket', { name });
  const isPending = declared?.state === 'Pending';
  const isArriving = found?.marks.some((mark) => mark.endsWith(IN_TRANSIT)) ?? false;
  if (isArriving && isGenerated)
    return { obstacle: transient('WaitingForBucket', `waiting for bucket ${name}, which is being copied here`) };
  if (found) return { targets: [{ bucket: name, bucketId: found.id }], levels: [access], isPending };
  return { obstacle: transient('WaitingForBucket', `waiting for bucket ${name}, which is not on the server`) };
}

async function everyBucket(access: Access, { backend }: Context): Promise<Resolution> {
  const all = { targets: [{ bucket: ALL_BUCKETS }], levels: [access] };
  try {
    const listed = await backend.buckets.listWithIds?.();
    const theirs = listed?.filter(({ name }) => !name.startsWith(RESERVED_NAME_PREFIX));
    return theirs ? { ...all, targets: theirs.map(({ name, id }) => ({ bucket: name, bucketId: id })) } : all;
  } catch (error) {
    return { ...all, obstacle: asFailure(error), isInDoubt: true };
  }
}

/** Its status counts only if the server agrees that the bucket is there, and is no one else's. */
async function bucketOf({ spec, status = {} }: Bucket, { backend, serverId }: Context): Promise<Target | undefined> {
  const { bucketId, bucketName: bucket = spec.name, ownerMark } = status;
  if (bucketId === undefined) return undefined;
  const found = status.serverId === serverId ? await backend.buckets.findById(bucketId) : undefined;
  return found?.marks.every((mark) => mark === ownerMark) ? { bucket, bucketId } : undefined;
}

/** For a key that was restored before its Bucket. The mark says whose the bucket is. */
async function bucketByMark(key: string, { backend, clusterId }: Context): Promise<Target | undefined> {
  const [namespace = '', name = ''] = key.split('/');
  const found = clusterId ? await backend.buckets.findByMark(ownerMark(namespace, name, clusterId)) : undefined;
  const bucket = found?.names.find(isSuffixed) ?? found?.names[0];
  return found && bucket !== undefined ? { bucket, bucketId: found.id } : undefined;
}

/** For a Bucket that has gone to another store before the key. The key keeps what it has of the bucket that stayed. */
async function bucketLeftBehind(bucket: Bucket, context: Context): Promise<Resolution> {
  const { bucketName: name = bucket.spec.name, ownerMark: mark } = bucket.status ?? {};
  const marked = await bucketByMark(keyOf(bucket), context);
  const named = marked ? undefined : await context.backend.buckets.findByName(name);
  const target = named?.marks.every((one) => one === mark) ? { bucket: name, bucketId: named.id } : marked;
  return target ? { targets: [target], isInDoubt: true } : {};
}

/** For a Bucket in a namespace that the worker does not watch. Its consent is unknown, so the key keeps what it has. */
async function outOfSight(key: string, { access }: Grant, asker: Asker, context: Context): Promise<Resolution> {
  const [namespace = ''] = key.split('/');
  const name = asker.sharedBuckets?.[key];
  const found = name && context.permissionOf(namespace) !== 'none' && (await context.backend.buckets.findByName(name));
  const message = `the worker does not watch namespace ${namespace}, and so cannot tell what Bucket ${key} shares: ask the platform team to watch it`;
  return {
    targets: found ? [{ bucket: name, bucketId: found.id }] : [],
    levels: [access],
    isInDoubt: true,
    obstacle: transient('WaitingForBucket', message),
  };
}

async function byReference(key: string, grant: Grant, asker: Asker, context: Context): Promise<Resolution> {
  const [{ access }, { namespace }] = [grant, asker];
  // A key loses a grant for a missing Bucket only after a fresh read.
  const mayLose = asker.hasKeyHere && !context.findOnAnyStore?.('Bucket', key);
  if (mayLose && (await context.refresh?.('Bucket', key)) === false) return outOfSight(key, grant, asker, context);
  const { item, state } = context.find('Bucket', { resource: key }) ?? {};
  const bucket = (item ?? (asker.hasKeyHere ? context.findOnAnyStore?.('Bucket', key) : undefined)) as
    Bucket | undefined;
  const findTarget = async (): Promise<Resolution> => {
    if (bucket && !item) return bucketLeftBehind(bucket, context);
    const target = bucket && (await bucketOf(bucket, context));
    if (target) return { targets: [target], isPending: state === 'Pending' };
    const mayBeEarly = bucket?.status?.bucketId === undefined && (await asker.isRestored());
    const marked = mayBeEarly ? await bucketByMark(key, context) : undefined;
    return marked ? { targets: [marked], isByMark: true, isInDoubt: true, isPending: true } : {};
  };

  if (key.startsWith(`${namespace}/`)) {
    const found = await findTarget();
    const why = item ? 'which has no bucket yet' : 'which does not exist on this store';
    const obstacle = transient('WaitingForBucket', `waiting for Bucket ${key}, ${why}`);
    return { ...found, levels: [access], obstacle: found.targets && !found.isInDoubt ? undefined : obstacle };
  }
  // One message for every cause, so that it tells nothing of the other namespace.
  const asked = `${access} access${grant.lockObjects ? ' with lockObjects' : ''}`;
  const obstacle = permanent(
    'NotShared',
    `no Bucket ${key} gives namespace ${namespace} ${asked}: ask its owner to set sharedWith`,
  );
  const mayConsent = bucket && !isLeaving(bucket) && context.permissionOf(namespaceOf(bucket)) !== 'none';
  const levels = mayConsent ? sharedAccess(bucket, namespace, access) : [];
  if (!bucket || levels.length === 0) return { obstacle };
  const found = await findTarget();
  const protections = access === 'Read' ? grant : sharedProtections(bucket, namespace, grant);
  const hasAccess = levels.includes(access) || (levels.length > 1 && context.backend.capabilities.writeDeletes);
  const isWhole = item && found.targets && hasAccess && (protections.lockObjects || !grant.lockObjects);
  return { ...found, levels, protections, obstacle: isWhole ? undefined : obstacle };
}

function resolve(grant: Grant, asker: Asker, context: Context): Promise<Resolution> | Resolution {
  const { bucket, bucketRef, access, prefix } = grant;
  const { title, supports } = context.backend.capabilities;
  if (prefix && !supports.includes('grants by prefix'))
    return {
      obstacle: permanent(
        'Unsupported',
        `${title} does not support grants by prefix: remove prefix, or use a bucket of its own`,
      ),
    };
  if (bucketRef)
    return byReference(objectKey(bucketRef.namespace ?? asker.namespace, bucketRef.name), grant, asker, context);
  if (context.permission === 'own')
    return bucket ? byName(bucket, access, asker, context) : everyBucket(access, context);
  const what = bucket ? 'name a bucket' : 'have allBuckets';
  return { obstacle: permanent('NotShared', `only the store's own namespace may ${what}: use bucketRef`) };
}

/** A Bucket that is still being set up is waited for. */
function whilePending(obstacle: Failure): Failure {
  return obstacle.reason === 'NoVersioning' ? transient('WaitingForBucket', obstacle.message) : obstacle;
}

function mayDelete({ bucket, bucketRef }: Grant, written: Grant[]): boolean {
  const mayBeSame = (other: Grant): boolean =>
    bucketRef ? !other.bucketRef || other.bucketRef.name === bucketRef.name : !other.bucket || other.bucket === bucket;
  return written.some((other) => other.access === 'ReadWrite' && mayBeSame(other));
}

/** A grant that cannot be given holds back no other, except from writing where it was to keep versions. */
export async function resolveGrants(written: Grant[], asker: Asker, context: Context): Promise<ResolvedGrants> {
  const resolved: ResolvedGrants = { grants: [], inDoubt: [], bucketNames: {}, obstacles: [] };
  const unkept: KeyGrant[] = [];
  for (const [index, grant] of written.entries()) {
    const found = await resolve(grant, asker, context);
    const { targets = [], levels = [], protections = grant } = found;
    const obstacles = [found.obstacle];
    for (const plain of targets.flatMap((target) =>
      levels.map((access) => ({ ...target, access, prefix: grant.prefix })),
    )) {
      const given = await withProtections(plain, protections, context, mayDelete(grant, written));
      const isUnkept = protections.keepVersions && plain.access !== 'Read' && !given.grant?.keepVersions;
      if (isUnkept) unkept.push(plain);
      if (given.grant) resolved[(found.isInDoubt ?? given.isInDoubt) ? 'inDoubt' : 'grants'].push(given.grant);
      // A first key that could only read would be of no use to a backup.
      const holdsFirstKey = isUnkept && given.obstacle?.reason === 'RiskNotAccepted';
      const obstacle = holdsFirstKey ? given.obstacle?.with({ field: BUCKETS }) : given.obstacle;
      if (obstacle) obstacles.push(found.isPending ? whilePending(obstacle) : obstacle);
      resolved.advisory ??= given.advisory;
      // As where the backend lacks it, so that a Secret stays on a server on which the grant works.
      if (!given.grant && NOT_ON_THIS_SERVER.includes(given.obstacle?.reason)) continue;
      for (const variable of variablesOf(grant, written)) resolved.bucketNames[variable] = plain.bucket;
    }
    resolved.obstacles.push(
      ...(together(obstacles)?.parts ?? []).map((part) => part.with({ path: ['spec', 'grants', index] })),
    );
    resolved.isByMark ??= found.isByMark;
    const { name = '', namespace = asker.namespace } = grant.bucketRef ?? {};
    if (namespace !== asker.namespace && targets[0])
      resolved.sharedBuckets = { ...resolved.sharedBuckets, [objectKey(namespace, name)]: targets[0].bucket };
  }
  const [grants, inDoubt] = [withoutWritesTo(resolved.grants, unkept), withoutWritesTo(resolved.inDoubt, unkept)];
  // While a protection is in doubt, so is each write that it would bound.
  const doubtful = inDoubt.filter(({ keepVersions }) => keepVersions);
  const sure = withoutWritesTo(grants, doubtful);
  return { ...resolved, grants: sure, inDoubt: [...inDoubt, ...grants.filter((grant) => !sure.includes(grant))] };
}
