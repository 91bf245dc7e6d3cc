import { isDeepStrictEqual as equal } from 'node:util';
import {
  CLOSING_ANNOTATION,
  FINALIZER,
  idOf,
  isPaused,
  PAUSED_ANNOTATION,
  type KubeObject,
} from '../../schemas/resource.ts';
import { isClaimed } from '../../schemas/claims/claim.ts';
import { annotated } from '../../functions/compose/children.ts';
import { byId, parentOf, storesIn, type Objects } from './revision.ts';
import { BINDING_FIELDS, type ItemStatus } from '../../schemas/status.ts';
import { withAccessUpdated } from '../../functions/compose/partial.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import { ITEMS, type Item, type ItemKind } from '../../schemas/kinds/items.ts';
import { needsFinalizer } from '../../engine/kinds/reconcilers.ts';

const IMMUTABLE = ['name', 'storeRef', 'naming'];

export interface NextCluster {
  /** What the cluster has once the files are applied. What is removed is there too, being deleted. */
  objects: Objects;
  /** The ids of what the files declare or remove. */
  touched: Set<string>;
  /** By id, why the API server would not take it. */
  refused: Map<string, string>;
}

/** The field managers of Flux, Argo CD and kubectl. Other managers' labels stay, whatever Git says. */
const APPLIERS = ['kustomize-controller', 'argocd-controller', 'kubectl', 'kubectl-client-side-apply'];

interface ManagedFields {
  manager?: string;
  fieldsV1?: { 'f:metadata'?: { 'f:labels'?: object } };
}

/** The labels that a live object has from earlier files. */
function appliedLabelsOf({ metadata }: KubeObject): string[] {
  return ((metadata as { managedFields?: ManagedFields[] }).managedFields ?? [])
    .filter(({ manager = '' }) => APPLIERS.includes(manager))
    .flatMap(({ fieldsV1 }) => Object.keys(fieldsV1?.['f:metadata']?.['f:labels'] ?? {}))
    .map((field) => field.replace(/^f:/, ''));
}

function applied(
  now: KubeObject | undefined,
  next: KubeObject,
  earlier: KubeObject | undefined,
  isLive: boolean,
): KubeObject {
  if (!now) return { ...next, metadata: { ...next.metadata, uid: idOf(next), generation: 1, creationTimestamp: '9' } };
  const generation = (now.metadata.generation ?? 1) + Number(!equal(now.spec, next.spec));
  // An apply keeps the entries that others have set, and removes those that Git had before.
  const merged = (field: 'labels' | 'annotations', wereInGit: string[]): Record<string, string> => {
    const kept = Object.entries(now.metadata[field] ?? {}).filter(([name]) => isLive && !wereInGit.includes(name));
    return { ...Object.fromEntries(kept), ...next.metadata[field] };
  };
  const annotations = merged('annotations', Object.keys(earlier?.metadata.annotations ?? {}));
  const labels =
    now.kind === 'Namespace'
      ? merged('labels', earlier ? Object.keys(earlier.metadata.labels ?? {}) : appliedLabelsOf(now))
      : next.metadata.labels;
  return { ...now, spec: next.spec, metadata: { ...now.metadata, labels, annotations, generation } };
}

function deleting(object: KubeObject): KubeObject {
  // An item from before an upgrade may lack the finalizer, which the worker adds first.
  const finalizers = object.kind in ITEMS && needsFinalizer(object as Item) ? [FINALIZER] : object.metadata.finalizers;
  const deletionTimestamp = new Date().toISOString();
  const leaving = { ...object, metadata: { ...object.metadata, finalizers, deletionTimestamp } };
  return object.kind === 'ObjectStore' ? annotated(leaving, { [CLOSING_ANNOTATION]: 'true' }) : leaving;
}

function whyRefused(now: KubeObject | undefined, next: KubeObject): string | undefined {
  if (now && isClaimed(now) !== isClaimed(next))
    return `an ObjectBucketClaim and a Bucket cannot both be named ${next.metadata.name}: rename the new one`;
  const fieldsOf = ({ spec }: KubeObject): Record<string, unknown> => ({ naming: 'Suffixed', ...(spec as object) });
  const isBound =
    next.kind in ITEMS && BINDING_FIELDS.some((name) => (now?.status as ItemStatus | undefined)?.[name] !== undefined);
  const fixed = IMMUTABLE.filter(
    (name) => name !== 'storeRef' || (isBound && !ITEMS[next.kind as ItemKind].isForTeams),
  );
  const field = now?.spec && fixed.find((name) => !equal(fieldsOf(now)[name], fieldsOf(next)[name]));
  if (!field) return undefined;
  if (isClaimed(next))
    return "a claim's bucket cannot be renamed: restore the name, or delete the claim and make it again";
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

/** A host passes a Tenant's pause, or the end of it, on to its store. */
function passOnPauses({ objects }: NextCluster, present: Objects, files: Objects): void {
  for (const store of storesIn(present)) {
    const [id, parent = ''] = [idOf(store), parentOf(store)];
    const [was, tenant] = [present.get(parent), objects.get(parent)];
    const pause = tenant && isPaused(tenant) ? 'true' : undefined;
    if (files.has(parent) && was && tenant && isPaused(tenant) !== isPaused(was))
      objects.set(id, annotated(objects.get(id) ?? store, { [PAUSED_ANNOTATION]: pause }));
  }
}

/** Whether Git declared it, itself or through its Tenant, and no longer does. */
function hasLeftGit(object: KubeObject, files: Objects, earlier: Objects | undefined): boolean {
  const [id, parent] = [idOf(object), parentOf(object)];
  const wasDeclared = parent ? files.has(parent) || earlier?.has(parent) : earlier?.has(id);
  return wasDeclared === true && !files.has(id) && object.kind !== 'Namespace';
}

/** `held`: Tenants whose children stay as they are. */
export function nextCluster(
  present: Objects,
  files: Objects,
  earlier: Objects | undefined,
  held: Set<string>,
  isLive: boolean,
): NextCluster {
  const next: NextCluster = { objects: new Map(present), touched: new Set(), refused: new Map() };
  const isHeld = (object: KubeObject): boolean => held.has(parentOf(object) ?? '');
  for (const [id, object] of files) {
    if (object.data || isHeld(object)) continue;
    const why = whyRefused(present.get(id), object);
    if (why) next.refused.set(id, why);
    else next.objects.set(id, applied(present.get(id), object, earlier?.get(id), isLive));
    next.touched.add(id);
  }
  passOnPauses(next, present, files);
  for (const [id, object] of present) {
    if (isHeld(object) || !hasLeftGit(object, files, earlier)) continue;
    next.objects.set(id, deleting(object));
    next.touched.add(id);
  }
  return next;
}
