import type { ObjectStore } from '../../schemas/object-store.ts';
import { isPaused, PAUSED_ANNOTATION, PAUSED_MESSAGE } from '../../schemas/resource.ts';
import { condition, verdict, type Verdict } from '../../schemas/status.ts';
import { countItems } from '../../schemas/tenant.ts';
import { formatProblems, validateResource } from '../../schemas/validate.ts';
import { annotateStore, inOrder, isItem, keep } from './children.ts';
import { Lookup, type ComposeOptions, type Desired, type Observed } from './observed.ts';
import { composeProvisioning, itemName } from './provisioning.ts';
import { readiness } from './readiness.ts';
import { Report } from './report.ts';
import { retiredPools } from './servers/decommission.ts';
import { refusePoolChange } from './servers/growth.ts';
import { Layout } from './servers/layout.ts';
import { composeServers } from './servers/servers.ts';
import { resumed } from './servers/stages.ts';
import { Workload } from './servers/workload.ts';

/** Changes nothing: hosts delete what a response omits. */
function hold({ tenant, children }: Observed, why: Verdict, now: Date): Desired {
  const report = new Report();
  const existing = inOrder(children);
  for (const item of existing.filter(isItem)) report.addItem(item.kind, itemName(item), readiness(item, item), item);
  report.pools = tenant.status?.pools;
  return report.respond(tenant, isPaused(tenant) ? keep(existing) : resumed(keep(existing)), now, why);
}

/** The children that a Tenant should have, and its status. Equal arguments give equal results. */
export function compose(observed: Observed, now: Date, options: ComposeOptions = {}): Desired {
  const { tenant } = observed;
  if (isPaused(tenant)) {
    const held = hold(observed, verdict('Pending', 'Paused', PAUSED_MESSAGE), now);
    return { ...held, children: annotateStore(held.children, PAUSED_ANNOTATION) };
  }
  const problems = observed.problems ?? validateResource('Tenant', tenant);
  if (problems.length > 0) return hold(observed, verdict('Failed', 'InvalidSpec', formatProblems(problems)), now);

  const existing = new Lookup(observed.children);
  const related = new Lookup(observed.related);
  const workload = new Workload(tenant.metadata.name, existing, related, now);
  const store = existing.get('ObjectStore', tenant.metadata.name) as ObjectStore | undefined;
  const layout = new Layout(tenant, options, retiredPools(new Layout(tenant, options), store, workload));
  const refusal = refusePoolChange(layout, workload);
  if (refusal) return hold(observed, verdict('Failed', 'PoolChangeRefused', refusal), now);

  const report = new Report();
  const { external, credsSecret } = tenant.spec;
  if (external && credsSecret) {
    return report.respond(
      tenant,
      composeProvisioning(tenant, { ...external, credsSecret }, existing, related, report),
      now,
    );
  }

  const { children, access } = composeServers({ layout, workload, store, related, options }, report);
  if ('backend' in access) {
    report.conditions.push(condition('Provisionable', true, 'Reconciled'));
    return report.respond(
      tenant,
      [...children, ...composeProvisioning(tenant, access, existing, related, report)],
      now,
    );
  }
  report.conditions.push(condition('Provisionable', false, access.reason, access.message));
  if (countItems(tenant.spec) > 0) report.add('items', access);
  const provisioned = [...existing.ofKind('ObjectStore'), ...inOrder(existing.all.filter(isItem))];
  return report.respond(tenant, [...children, ...keep(provisioned)], now);
}
