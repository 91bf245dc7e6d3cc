// The buckets that one grant of a spec stands for, and how much of it their owners allow.
import { type KeyGrant, ALL_BUCKETS } from '../../../backends/contract/keyring.ts';
import { asFailure, forPlatformTeam, permanent, transient, type Failure } from '../../../failures/failure.ts';
import type { Bucket } from '../../../schemas/kinds/bucket/bucket.ts';
import { isInStoreNamespace } from '../../../schemas/kinds/definitions.ts';
import type { Grant } from '../../../schemas/kinds/access-key/access-key.ts';
import type { Access, Protections } from '../../../schemas/keys/keys.ts';
import { keyOf, namespaceOf, objectKey, isLeaving } from '../../../schemas/resource.ts';
import type { Context } from '../../loop/context.ts';
import { isSuffixed, ownerMark, IN_TRANSIT } from '../bucket/naming.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import { sharedAccess, sharedProtections } from './consent.ts';
import type { Found } from '../../relations/neighbours.ts';
import type { Phase } from '../../../schemas/status.ts';

type Target = Pick<KeyGrant, 'bucket' | 'bucketId'>;

export interface Resolution {
  targets?: Target[];
  /** As much of the grant as may be given. */
  levels?: Access[];
  /** By default, as the grant asks. */
  protections?: Protections;
  obstacle?: Failure;
  isByMark?: boolean;
  isInDoubt?: boolean;
  /** Its Bucket's status is about another store or server, so the Secret may keep the bucket's name but not gain it. */
  isLeftBehind?: boolean;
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

/** The namespace that has chosen this very name for its bucket, perhaps only to get what a key was to write elsewhere. */
function teamNaming(name: string, { neighbours, store }: Context): string | undefined {
  const holder = neighbours
    .namesakes('Bucket', name)
    .find((one) => one.spec.naming === 'Exact' && !isInStoreNamespace(one));
  const mayBeChosen = store.spec.sharing?.allow?.includes('naming') && !isSuffixed(name);
  const retained = mayBeChosen ? store.status?.retainedBuckets?.find(({ bucket }) => bucket === name) : undefined;
  return holder ? namespaceOf(holder) : retained?.namespace;
}

async function byName(name: string, access: Access, { isGenerated }: Asker, context: Context): Promise<Resolution> {
  const team = teamNaming(name, context);
  const message = `bucket ${name} is namespace ${team}'s, which could read what the key writes: choose another name, or use a bucketRef that it shares`;
  if (team !== undefined) return { obstacle: permanent('NotShared', message) };
  const found = await context.backend.buckets.findByName(name);
  const declared = context.neighbours.find('Bucket', { name });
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

/** A Bucket's status counts only if the server agrees that the bucket is there, and is no one else's. */
async function bucketOf({ spec, status = {} }: Bucket, { backend, server }: Context): Promise<Target | undefined> {
  const { bucketId, bucketName: bucket = spec.name, ownerMark } = status;
  if (bucketId === undefined) return undefined;
  const found = status.serverId === server?.id ? await backend.buckets.findById(bucketId) : undefined;
  return found?.marks.every((mark) => mark === ownerMark) ? { bucket, bucketId } : undefined;
}

/** For a key that was restored before its Bucket. The mark says whose the bucket is. */
async function bucketByMark(key: string, { backend, cluster }: Context): Promise<Target | undefined> {
  const [namespace = '', name = ''] = key.split('/');
  const found = cluster.id ? await backend.buckets.findByMark(ownerMark(namespace, name, cluster.id)) : undefined;
  const bucket = found?.names.find(isSuffixed) ?? found?.names[0];
  return found && bucket !== undefined ? { bucket, bucketId: found.id } : undefined;
}

/** Garage has no id, so there a Bucket's status has the address. */
function isOfAnotherServer({ status = {} }: Bucket, { backend, server }: Context): boolean {
  const { serverId = server?.id, endpoint = backend.endpoint } = status;
  return serverId !== server?.id || endpoint !== backend.endpoint;
}

/**
 * For a Bucket whose status is about another store or server. The key keeps what it has of the bucket here, unless that
 * has no mark and the Bucket has been refused. `state`: the Bucket's, if it is on the key's store.
 */
async function bucketLeftBehind(bucket: Bucket, state: Phase | undefined, context: Context): Promise<Resolution> {
  const { bucketName: name = bucket.spec.name, ownerMark: mark } = bucket.status ?? {};
  const marked = await bucketByMark(keyOf(bucket), context);
  const named = marked || state === 'Failed' ? undefined : await context.backend.buckets.findByName(name);
  const target = named?.marks.every((one) => one === mark) ? { bucket: name, bucketId: named.id } : marked;
  return target ? { targets: [target], isInDoubt: true, isLeftBehind: true } : {};
}

/** For a Bucket in a namespace that the worker does not watch. Its consent is unknown, so the key keeps what it has. */
async function outOfSight(key: string, { access }: Grant, asker: Asker, context: Context): Promise<Resolution> {
  const [namespace = ''] = key.split('/');
  const name = asker.sharedBuckets?.[key];
  const found =
    name && context.cluster.permissionOf(namespace) !== 'none' && (await context.backend.buckets.findByName(name));
  const message = `the worker does not watch namespace ${namespace}, and so cannot tell what Bucket ${key} shares: ask the platform team to watch it`;
  return {
    targets: found ? [{ bucket: name, bucketId: found.id }] : [],
    levels: [access],
    isInDoubt: true,
    obstacle: forPlatformTeam(transient('WaitingForBucket', message)),
  };
}

/** `found`: the Bucket, if it is on the key's store. */
async function targetOf(
  key: string,
  bucket: Bucket | undefined,
  found: Found<'Bucket'> | undefined,
  asker: Asker,
  context: Context,
): Promise<Resolution> {
  if (bucket && !found) return bucketLeftBehind(bucket, undefined, context);
  const target = bucket && (await bucketOf(bucket, context));
  if (target) return { targets: [target], isPending: found?.state === 'Pending' };
  // A server whose id has changed counts as another server, and may still have the key.
  const mayHaveKey = asker.hasKeyHere || context.server?.isAnother === true;
  if (bucket && mayHaveKey && isOfAnotherServer(bucket, context))
    return bucketLeftBehind(bucket, found?.state, context);
  const mayBeEarly = bucket?.status?.bucketId === undefined && (await asker.isRestored());
  const marked = mayBeEarly ? await bucketByMark(key, context) : undefined;
  return marked ? { targets: [marked], isByMark: true, isInDoubt: true, isPending: true } : {};
}

function waitingFor(key: string, isOnStore: boolean, { isLeftBehind }: Resolution): Failure {
  const onStore = isLeftBehind ? 'whose status is still about another server' : 'which has no bucket yet';
  const why = isOnStore ? onStore : 'which does not exist on this store';
  return transient('WaitingForBucket', `waiting for Bucket ${key}, ${why}`);
}

/** For a Bucket of another namespace, which gives only what its `sharedWith` says. */
async function byConsent(
  key: string,
  grant: Grant,
  bucket: Bucket | undefined,
  asker: Asker,
  context: Context,
): Promise<Resolution> {
  const [{ access, lockObjects }, { namespace }] = [grant, asker];
  // One message for every cause, so that it tells nothing of the other namespace.
  const message = `no Bucket ${key} gives namespace ${namespace} ${access} access${lockObjects ? ' with lockObjects' : ''}: ask its owner to set sharedWith`;
  const obstacle = permanent('NotShared', message).with({ fixBy: 'AnotherTeam' });
  const mayConsent = bucket && !isLeaving(bucket) && context.cluster.permissionOf(namespaceOf(bucket)) !== 'none';
  const levels = mayConsent ? sharedAccess(bucket, namespace, access) : [];
  if (!bucket || levels.length === 0) return { obstacle };
  const found = context.neighbours.find('Bucket', { resource: key });
  const target = await targetOf(key, bucket, found, asker, context);
  const protections = access === 'Read' ? grant : sharedProtections(bucket, namespace, grant);
  const hasAccess = levels.includes(access) || (levels.length > 1 && context.backend.capabilities.writeDeletes);
  const isWhole = found && target.targets && hasAccess && (protections.lockObjects || !lockObjects);
  const waiting = target.isInDoubt ? waitingFor(key, true, target) : undefined;
  return { ...target, levels, protections, obstacle: isWhole ? waiting : obstacle };
}

async function byReference(key: string, grant: Grant, asker: Asker, context: Context): Promise<Resolution> {
  const { neighbours } = context;
  // A key loses a grant for a missing Bucket only after a fresh read.
  const mayLose = asker.hasKeyHere && !neighbours.findOnAnyStore('Bucket', key);
  if (mayLose && (await neighbours.refresh?.('Bucket', key)) === false) return outOfSight(key, grant, asker, context);
  const found = neighbours.find('Bucket', { resource: key });
  const bucket = found?.item ?? (asker.hasKeyHere ? neighbours.findOnAnyStore('Bucket', key) : undefined);
  if (!key.startsWith(`${asker.namespace}/`)) return byConsent(key, grant, bucket, asker, context);

  const target = await targetOf(key, bucket, found, asker, context);
  const obstacle = target.targets && !target.isInDoubt ? undefined : waitingFor(key, found !== undefined, target);
  return { ...target, levels: [grant.access], obstacle };
}

export function findBuckets(grant: Grant, asker: Asker, context: Context): Promise<Resolution> | Resolution {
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
