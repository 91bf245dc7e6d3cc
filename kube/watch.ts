import { pino } from 'pino';
import { ITEM_KINDS, ITEMS, type Item } from '../schemas/kinds/items.ts';
import type { Kind } from '../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import type { Tenant } from '../schemas/tenant/tenant.ts';
import { unless } from '../failures/overlook.ts';
import { CLAIMS, isTakenUp, type Claim } from '../schemas/claims/claim.ts';
import { ours } from './api.ts';
import { isNotFound } from './client.ts';
import { Informer } from './informer.ts';
import { isForbidden, type LiveCluster, type Resources } from './live.ts';

/** One kind, as far as the user may see it. */
export interface VisibleKind {
  kind: Kind | typeof CLAIM;
  /** Undefined for all. */
  namespace: string | undefined;
  objects: unknown[];
}

export interface Survey {
  visible: VisibleKind[];
  /** In words, what the user may not list. */
  unseen: string[];
}

const GATHER_MS = 100;
const CLAIM = 'ObjectBucketClaim';

export function resourcesIn(visible: Pick<VisibleKind, 'kind' | 'objects'>[]): Resources {
  const of = <T>(kinds: string[]): T[] =>
    visible.filter(({ kind }) => kinds.includes(kind)).flatMap(({ objects }) => objects as T[]);
  return {
    tenants: of<Tenant>(['Tenant']),
    stores: of<ObjectStore>(['ObjectStore']),
    items: of<Item>(ITEM_KINDS),
    claims: of<Claim>([CLAIM]).filter(isTakenUp),
  };
}

/**
 * Lists what the user may see. An app team may list only some kinds, and a platform team perhaps only its own namespace.
 * Seeing nothing at all is an error.
 */
export async function lookAround(cluster: LiveCluster, namespace: string | undefined): Promise<Survey> {
  const refusals: unknown[] = [];
  const look = async (kind: Kind, where: string | undefined): Promise<VisibleKind | undefined> => {
    try {
      return { kind, namespace: where, objects: await cluster.listOurs(kind, where) };
    } catch (error) {
      if (!isForbidden(error)) throw error;
      return void refusals.push(error);
    }
  };
  const kinds: Kind[] = ['Tenant', 'ObjectStore', ...ITEM_KINDS];
  const here = await Promise.all(kinds.map((kind) => look(kind, namespace)));
  if (!here.some(Boolean)) throw refusals[0];
  const hidden = kinds.filter((_kind, index) => !here[index]);
  const survey: Survey = {
    visible: here.filter((one) => one !== undefined),
    unseen: hidden.length > 0 ? [hidden.join(', ')] : [],
  };

  const isShared = resourcesIn(survey.visible).stores.some(({ spec }) => spec.sharing);
  for (const [index, { kind }] of namespace && isShared ? survey.visible.entries() : []) {
    if (!ITEMS[kind as 'Bucket']?.isForTeams) continue;
    const everywhere = await look(kind as Kind, undefined);
    if (everywhere) survey.visible[index] = everywhere;
    else survey.unseen.push(`${kind} in other namespaces`);
  }
  // Most clusters have no kind for claims. A user who may not list claims still sees their Buckets, which is enough.
  const claims = await cluster
    .list(CLAIMS, namespace)
    .catch(unless((error) => isNotFound(error) || isForbidden(error)));
  if (claims) survey.visible.push({ kind: CLAIM, namespace, objects: claims });
  return survey;
}

/** Tells of what was seen after each burst of changes, until `signal`. */
export async function follow(
  cluster: LiveCluster,
  visible: VisibleKind[],
  signal: AbortSignal,
  onChange: (resources: Resources) => void,
): Promise<void> {
  const log = pino({ level: 'warn' }, process.stderr);
  const informers = visible.map(({ kind, namespace }) => {
    const resource = kind === CLAIM ? CLAIMS : ours(kind);
    return {
      kind,
      informer: new Informer(cluster.client, resource, { namespaces: namespace ? [namespace] : [] }, log),
    };
  });
  await Promise.all(informers.map(({ informer }) => informer.start(signal)));
  let timer: NodeJS.Timeout | undefined;
  const tell = (): void => {
    timer = undefined;
    onChange(resourcesIn(informers.map(({ kind, informer }) => ({ kind, objects: [...informer.cache.all()] }))));
  };
  for (const { informer } of informers) informer.cache.onChange(() => (timer ??= setTimeout(tell, GATHER_MS).unref()));
  tell();
}
