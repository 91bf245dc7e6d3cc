import { namespaceOf, type KubeObject } from '../../schemas/resource.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import { CHILD_KINDS } from '../compose/children.ts';
import { compose } from '../compose/compose.ts';
import { finalize } from '../compose/finalize.ts';
import { namedInputs } from '../compose/named-inputs.ts';
import type { ComposeOptions, Desired, Observed } from '../compose/observed.ts';
import { selectedInputs } from '../compose/selected-inputs.ts';

/** By `Kind.apiVersion`, then by name (hook v1) or by `namespace/name` (v2). */
export type ObjectMap = Record<string, Record<string, KubeObject> | null>;

export interface HookRequest {
  controller?: { spec?: { childResources?: { resource: string }[] } } | null;
  parent: Tenant;
  children?: ObjectMap | null;
  related?: ObjectMap | null;
  finalizing?: boolean;
}

export type SyncResponse = Desired & { finalized?: boolean };

export interface CustomizeResponse {
  relatedResources: ({ apiVersion: string; resource: string } & (
    { namespace: string; names: string[] } | { labelSelector: { matchLabels: Record<string, string> } }
  ))[];
}

function flatten(map: ObjectMap | null | undefined, namespace: string): KubeObject[] {
  const objects: KubeObject[] = [];
  for (const group of Object.values(map ?? {})) {
    for (const name in group) {
      const object = group[name] as KubeObject;
      if ((object.metadata.namespace ?? namespace) === namespace) objects.push(object);
    }
  }
  return objects;
}

function observe({ parent, children, related }: HookRequest): Observed {
  const namespace = namespaceOf(parent);
  return { tenant: parent, children: flatten(children, namespace), related: flatten(related, namespace) };
}

export function finalizeHook(request: HookRequest, now: Date): SyncResponse {
  return finalize(observe(request), now);
}

export function syncHook(request: HookRequest, now: Date, options: ComposeOptions): SyncResponse {
  if (request.finalizing) return finalizeHook(request, now);
  const allowed = request.controller?.spec?.childResources;
  const installed = { ...options };
  for (const { needs, plural } of CHILD_KINDS) {
    if (needs && allowed) installed[needs] = allowed.some(({ resource }) => resource === plural);
  }
  return compose(observe(request), now, installed);
}

export function customizeHook({ parent }: HookRequest): CustomizeResponse {
  const inputs = namedInputs(parent);
  const rules = Object.entries({ Secret: 'secrets', ConfigMap: 'configmaps' }).map(([kind, resource]) => ({
    apiVersion: 'v1',
    resource,
    namespace: namespaceOf(parent),
    names: inputs.filter((input) => input.kind === kind).map((input) => input.name),
  }));
  // Older versions of Metacontroller refuse a namespace beside labels. What comes from other namespaces is dropped on arrival.
  const selected = selectedInputs(parent).map(({ apiVersion, plural, labels }) => ({
    apiVersion,
    resource: plural,
    labelSelector: { matchLabels: labels },
  }));
  // A rule with no names would select everything in the namespace.
  return { relatedResources: [...rules.filter((rule) => rule.names.length > 0), ...selected] };
}
