import type { ObjectStore, ObjectStoreSpec } from '../../schemas/kinds/object-store/object-store.ts';
import { isPaused, PAUSED_MESSAGE, type KubeObject } from '../../schemas/resource.ts';
import { condition, type Verdict } from '../../schemas/status.ts';
import { countItems } from '../../schemas/tenant/tenant.ts';
import { formatProblems, validateResource } from '../../schemas/validation/validate.ts';
import { inOrder, keep } from './children.ts';
import { isItem } from '../../schemas/kinds/items.ts';
import { keyOf, Lookup, type ComposeOptions, type Desired, type Observed } from './observed.ts';
import { composeProvisioning, itemName, storeChild } from './provisioning.ts';
import { readiness } from './readiness.ts';
import { Report } from './report.ts';
import { retiredPools } from './servers/decommission.ts';
import { refusePoolChange } from './servers/growth.ts';
import { Layout } from './servers/layout.ts';
import { composeServers, generatingStore } from './servers/servers.ts';
import { resumed } from './servers/stages.ts';
import { Workload } from './servers/pods/workload.ts';
import { asList } from '../../schemas/values/json.ts';
import { backUpCondition, generationFor, type SecretGeneration } from './servers/generated-secrets.ts';
import { listsAreSound, mayGo, validPartOf, withAccessUpdated, type ValidPart } from './partial.ts';
import { withoutPause, withPause } from './pause.ts';
import { whileSwitching } from './switching.ts';
import { failed, pending } from './verdicts.ts';

/** Answers with the existing children, since hosts delete what a response omits. With `valid`, access is still updated. */
function hold({ tenant, children }: Observed, why: Verdict, now: Date, valid?: ValidPart): Desired {
  const report = new Report();
  const existing = inOrder(children);
  for (const item of existing.filter(isItem)) report.addItem(item.kind, itemName(item), readiness(item, item), item);
  report.pools = tenant.status?.pools;
  const kept = resumed(keep(existing));
  return report.respond(tenant, valid ? withAccessUpdated(kept, valid) : kept, now, why);
}

/** The store asks the worker for the Secrets. No StatefulSet is made until they exist, so no volume is claimed either. */
function awaitSecrets({ tenant, awaited }: SecretGeneration, layout: Layout, existing: Lookup, now: Date): Desired {
  const store = storeChild(tenant, generatingStore(layout, awaited));
  const state = readiness(store, existing.get('ObjectStore', tenant.metadata.name));
  const isStuck = ['VolumesExist', 'KubernetesRefused', 'KubernetesUnavailable'].includes(state.reason);
  const waiting = pending('Progressing', 'waiting for the worker to generate the root key');
  const others = inOrder(existing.all).filter(({ kind }) => kind !== 'ObjectStore');
  return new Report().respond(tenant, [store, ...keep(others)], now, isStuck ? state : waiting);
}

/** The children that a Tenant should have, and its status. Equal arguments give equal results. */
export function compose(observed: Observed, now: Date, options: ComposeOptions = {}): Desired {
  if (isPaused(observed.tenant)) {
    const held = hold(observed, pending('Paused', PAUSED_MESSAGE), now);
    return { ...held, children: withPause(held.children) };
  }
  const desired = composeUnpaused(observed, now, options);
  const children = withoutPause(desired.children);
  if (!observed.tenant.spec?.external) return { ...desired, children };
  return { ...desired, children: whileSwitching(children, observed.children, now) };
}

function composeUnpaused(observed: Observed, now: Date, options: ComposeOptions): Desired {
  const problems = observed.problems ?? validateResource('Tenant', observed.tenant);
  if (problems.length === 0) return composeValid(observed, now, options);

  const invalid = failed('InvalidSpec', formatProblems(problems));
  const valid = validPartOf(observed.tenant, problems);
  if (!listsAreSound(valid.others)) return hold(observed, invalid, now);
  if (valid.others.length > 0) return hold(observed, invalid, now, valid);

  const rest = composeValid({ ...observed, tenant: valid.tenant }, now, options, valid.isHeld);
  const wanted = new Set(rest.children.map(keyOf));
  const held = observed.children.filter(
    (child) => isItem(child) && !wanted.has(keyOf(child)) && !mayGo(child, valid.isHeld),
  );
  return { ...hold(observed, invalid, now), children: [...rest.children, ...keep(inOrder(held))] };
}

function composeValid(
  observed: Observed,
  now: Date,
  options: ComposeOptions,
  isHeld: ValidPart['isHeld'] = () => false,
): Desired {
  const existing = new Lookup(observed.children);
  const related = new Lookup(observed.related);
  const workload = new Workload(observed.tenant.metadata.name, existing, related, now);
  const generation = generationFor(observed.tenant, workload, related);
  const { tenant } = generation;
  const store = existing.get('ObjectStore', tenant.metadata.name) as ObjectStore | undefined;
  const layout = new Layout(tenant, options, retiredPools(new Layout(tenant, options), store, workload));
  const refusal = refusePoolChange(layout, workload);
  if (refusal) return hold(observed, failed('PoolChangeRefused', refusal), now, { tenant, isHeld, others: [] });
  if (generation.awaited.length > 0) return awaitSecrets(generation, layout, existing, now);

  const report = new Report();
  report.conditions.push(...backUpCondition(generation));
  const { external, credsSecret } = tenant.spec;
  const provisioning = (server: ObjectStoreSpec): KubeObject[] =>
    composeProvisioning(tenant, server, existing, related, report);
  if (external && credsSecret) return report.respond(tenant, provisioning({ ...external, credsSecret }), now);

  const { children, access } = composeServers({ layout, workload, store, related, options }, report);
  if ('backend' in access) {
    report.conditions.push(condition('Provisionable', true, 'Reconciled'));
    return report.respond(tenant, [...children, ...provisioning(access)], now);
  }
  report.conditions.push(condition('Provisionable', false, access.reason, access.message));
  if (countItems(tenant.spec) > 0) report.add('items', access);
  const hasOnlyGenerated = store?.spec.servers?.generate !== undefined;
  const provisioned = [...(hasOnlyGenerated ? [] : asList(store)), ...inOrder(existing.all.filter(isItem))];
  return report.respond(tenant, [...children, ...keep(provisioned)], now);
}
