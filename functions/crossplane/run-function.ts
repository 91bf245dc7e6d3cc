import { inputKey } from '../../schemas/inputs.ts';
import { GROUP, namespaceOf, type KubeObject } from '../../schemas/resource.ts';
import { ITEMS } from '../../schemas/kinds/items.ts';
import type { Tenant, TenantStatus } from '../../schemas/tenant/tenant.ts';
import { validateResource } from '../../schemas/validation/validate.ts';
import { keep } from '../compose/children.ts';
import { isItem } from '../../schemas/kinds/items.ts';
import { compose } from '../compose/compose.ts';
import { namedInputs } from '../compose/named-inputs.ts';
import { keyOf, Lookup, type ComposeOptions, type Desired } from '../compose/observed.ts';
import { itemName } from '../compose/provisioning.ts';
import { readiness } from '../compose/readiness.ts';
import { selectedInputs } from '../compose/selected-inputs.ts';
import type { Condition, Resource, ResourceSelector, RunFunctionRequest, RunFunctionResponse } from './messages.ts';
import { Ready, Severity, Status } from './protocol.ts';

/** Marks the resources and requirements of this step among those of the whole pipeline. */
const OURS = `${GROUP}/`;

function tenantOf(request: RunFunctionRequest): Tenant {
  const composite = request.observed?.composite?.resource as KubeObject | undefined;
  if (composite?.kind !== 'Tenant' || !composite.metadata?.name)
    throw new RangeError('the composite resource must be a Tenant');
  const { crossplane: _machinery, ...spec } = (composite.spec ?? {}) as Record<string, unknown>;
  return { ...composite, spec } as Tenant;
}

function resourcesOf(desired: KubeObject[], status: TenantStatus, existing: Lookup): Record<string, Resource> {
  const readyItems = new Set(
    Object.entries(ITEMS).flatMap(([kind, { list }]) =>
      (status.provisioning?.[list] ?? [])
        .filter(({ phase }) => phase === 'Ready')
        .map(({ name }) => inputKey({ kind, name })),
    ),
  );
  const isReady = (child: KubeObject): boolean => {
    const observed = existing.get(child.kind, child.metadata.name);
    if (!observed) return false;
    if (status.phase === 'Ready') return true;
    if (isItem(child)) return readyItems.has(inputKey({ kind: child.kind, name: itemName(child) }));
    if (child.kind === 'ObjectStore') return readiness(child, observed).phase === 'Ready';
    if (child.kind === 'Certificate') return status.reason !== 'CertificatePending';
    const pool =
      child.kind === 'StatefulSet'
        ? status.pools?.find(({ name }) => name === child.metadata.labels?.['rustfs.pool'])
        : undefined;
    return !pool || pool.readyServers >= pool.servers;
  };
  return Object.fromEntries(
    desired.map((child) => [
      OURS + keyOf(child),
      { resource: child, ready: isReady(child) ? Ready.READY_TRUE : Ready.READY_FALSE },
    ]),
  );
}

/** Crossplane owns Ready and never removes a condition, so ours are set to False when they stop holding. */
function conditionsOf({ conditions = [], reason = '' }: TenantStatus): Condition[] {
  const types = new Set(['Reconciling', 'Stalled', ...conditions.map(({ type }) => type)]);
  types.delete('Ready');
  return [...types].map((type) => {
    const found = conditions.find((condition) => condition.type === type);
    const status = found?.status === 'True' ? Status.STATUS_CONDITION_TRUE : Status.STATUS_CONDITION_FALSE;
    return { type, status, reason: found?.reason ?? reason, message: found?.message };
  });
}

function addOutcome(response: RunFunctionResponse, { status, resyncAfterSeconds }: Desired): void {
  const { conditions: _setSeparately, ...fields } = status;
  const earlier = response.desired?.composite;
  const written: { status?: object } = earlier?.resource ?? {};
  const resource = { ...written, status: { ...written.status, ...fields } };
  // Being Ready leaves the answer open, since the resources of other steps count too.
  const ready = status.phase === 'Ready' ? (earlier?.ready ?? Ready.READY_UNSPECIFIED) : Ready.READY_FALSE;
  response.desired = {
    resources: response.desired?.resources ?? {},
    composite: { ...earlier, resource, ready },
  };
  response.conditions = conditionsOf(status);
  response.meta = { tag: response.meta.tag, ttl: { seconds: resyncAfterSeconds } };
  if (status.phase === 'Failed')
    response.results.push({
      severity: Severity.SEVERITY_WARNING,
      reason: status.reason,
      message: status.message ?? '',
    });
}

function respond(request: RunFunctionRequest, response: RunFunctionResponse, now: Date, options: ComposeOptions): void {
  const tenant = tenantOf(request);
  const children = Object.entries(request.observed?.resources ?? {}).flatMap(([name, { resource }]) =>
    name.startsWith(OURS) && resource ? [resource as KubeObject] : [],
  );
  const problems = validateResource('Tenant', tenant);
  const selectors = namedInputs(tenant, problems).map((input): [string, ResourceSelector] => [
    OURS + inputKey(input),
    { apiVersion: 'v1', kind: input.kind, matchName: input.name, namespace: namespaceOf(tenant) },
  ]);
  for (const { apiVersion, kind, labels } of selectedInputs(tenant))
    selectors.push([OURS + kind, { apiVersion, kind, matchLabels: { labels }, namespace: namespaceOf(tenant) }]);
  response.requirements = { resources: Object.fromEntries(selectors) };

  // A resource that was looked for and not found has an entry with no items.
  const answers = selectors.map(([name]) => request.requiredResources[name]);
  const related = answers.flatMap((answer) => answer?.items.map(({ resource }) => resource as KubeObject) ?? []);
  const desired = answers.every(Boolean) ? compose({ tenant, children, related, problems }, now, options) : undefined;
  const resources = resourcesOf(desired?.children ?? keep(children), desired?.status ?? {}, new Lookup(children));
  response.desired = {
    composite: request.desired?.composite,
    resources: { ...request.desired?.resources, ...resources },
  };
  if (desired) addOutcome(response, desired);
}

export function runFunction(
  request: RunFunctionRequest,
  now: Date,
  options: ComposeOptions,
  onBug: (error: unknown) => void,
): RunFunctionResponse {
  const meta = { tag: request.meta?.tag ?? '', ttl: { seconds: 10 } };
  const response: RunFunctionResponse = { meta, results: [], desired: request.desired, context: request.context };
  try {
    respond(request, response, now, options);
  } catch (error) {
    // A fatal result stops Crossplane before it deletes anything.
    if (!(error instanceof RangeError)) onBug(error);
    const message = error instanceof RangeError ? error.message : "internal error: see the function's log";
    response.results.push({ severity: Severity.SEVERITY_FATAL, message });
  }
  return response;
}
