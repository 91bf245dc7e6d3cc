import { isDeepStrictEqual as equal } from 'node:util';
import {
  CLOSING_ANNOTATION,
  FINALIZER,
  idOf,
  isPaused,
  PAUSED_ANNOTATION,
  type KubeObject,
} from '../../schemas/resource.ts';
import { annotated } from '../../functions/compose/children.ts';
import { byId, parentOf, type Objects } from './revision.ts';
import { BINDING_FIELDS, type ItemStatus } from '../../schemas/status.ts';
import { withAccessUpdated } from '../../functions/compose/partial.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import { ITEMS, type Item, type ItemKind } from '../../schemas/kinds/items.ts';
import { needsFinalizer } from '../../engine/kinds/reconcilers.ts';

const IMMUTABLE = ['name', 'storeRef', 'naming'];

export interface Next {
  /** What the cluster has once the files are applied. What is removed is there too, being deleted. */
  objects: Objects;
  /** The ids of what the files declare or remove. */
  touched: Set<string>;
  /** By id, why the API server would not take it. */
  refused: Map<string, string>;
}

/** `keepsAnnotations`: those that the files lack were set by hand, and stay. */
function applied(now: KubeObject | undefined, next: KubeObject, keepsAnnotations: boolean): KubeObject {
  if (!now) return { ...next, metadata: { ...next.metadata, uid: idOf(next), generation: 1, creationTimestamp: '9' } };
  const generation = (now.metadata.generation ?? 1) + Number(!equal(now.spec, next.spec));
  const kept = keepsAnnotations ? now.metadata.annotations : undefined;
  const annotations = { ...kept, ...next.metadata.annotations };
  return {
    ...now,
    spec: next.spec,
    metadata: { ...now.metadata, labels: next.metadata.labels, annotations, generation },
  };
}

function deleting(object: KubeObject): KubeObject {
  // After an upgrade, the worker gives it that finalizer before anything else.
  const finalizers = object.kind in ITEMS && needsFinalizer(object as Item) ? [FINALIZER] : object.metadata.finalizers;
  const leaving = {
    ...object,
    metadata: { ...object.metadata, finalizers, deletionTimestamp: new Date().toISOString() },
  };
  return object.kind === 'ObjectStore' ? annotated(leaving, { [CLOSING_ANNOTATION]: 'true' }) : leaving;
}

function whyRefused(now: KubeObject | undefined, next: KubeObject): string | undefined {
  const fieldsOf = ({ spec }: KubeObject): Record<string, unknown> => ({ naming: 'Suffixed', ...(spec as object) });
  const isBound =
    next.kind in ITEMS && BINDING_FIELDS.some((name) => (now?.status as ItemStatus | undefined)?.[name] !== undefined);
  const fixed = IMMUTABLE.filter(
    (name) => name !== 'storeRef' || (isBound && !ITEMS[next.kind as ItemKind].isForTeams),
  );
  const field = now?.spec && fixed.find((name) => !equal(fieldsOf(now)[name], fieldsOf(next)[name]));
  if (!field) return undefined;
  return `spec.${field as string} is immutable, so the API server refuses this: ${field === 'storeRef' ? 'run tenantry handover first' : 'create another resource'}`;
}

/** The files, with the children that a host gives a Tenant whose change to its pools is refused. */
export function withRefusedPools(files: Objects, tenant: Tenant, present: Objects): Objects {
  const isItsChild = (object: KubeObject): boolean => parentOf(object) === idOf(tenant);
  const children = withAccessUpdated([...present.values()].filter(isItsChild), {
    tenant,
    isHeld: () => false,
    others: [],
  });
  return byId([...[...files.values()].filter((object) => !isItsChild(object)), ...children]);
}

/** `held`: Tenants whose children stay as they are. */
export function nextCluster(
  present: Objects,
  files: Objects,
  earlier: Objects | undefined,
  held: Set<string>,
  isLive: boolean,
): Next {
  const next: Next = { objects: new Map(present), touched: new Set(), refused: new Map() };
  for (const [id, object] of files) {
    if (object.data || held.has(parentOf(object) ?? '')) continue;
    const why = whyRefused(present.get(id), object);
    // An annotation that Git had, and no longer has, goes.
    const gone = Object.keys(earlier?.get(id)?.metadata.annotations ?? {}).map((name) => [name, undefined] as const);
    const now = present.get(id) && annotated(present.get(id) as KubeObject, Object.fromEntries(gone));
    if (why) next.refused.set(id, why);
    else next.objects.set(id, applied(now, object, isLive));
    next.touched.add(id);
  }
  for (const [id, object] of present) {
    const parent = parentOf(object);
    const tenant = parent && next.objects.get(parent);
    if (
      object.kind === 'ObjectStore' &&
      tenant &&
      files.has(parent) &&
      isPaused(tenant) !== isPaused(present.get(parent) ?? tenant)
    )
      next.objects.set(
        id,
        annotated(next.objects.get(id) ?? object, { [PAUSED_ANNOTATION]: isPaused(tenant) ? 'true' : undefined }),
      );
    const wasDeclared = parent ? files.has(parent) || earlier?.has(parent) : earlier?.has(id);
    if (files.has(id) || !wasDeclared || held.has(parent ?? '') || object.kind === 'Namespace') continue;
    next.objects.set(id, deleting(object));
    next.touched.add(id);
  }
  return next;
}
