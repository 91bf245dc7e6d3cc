import { compose } from '../../functions/compose/compose.ts';
import { namedInputs } from '../../functions/compose/named-inputs.ts';
import type { ComposeOptions, Desired, Observed } from '../../functions/compose/observed.ts';
import { isJoining, isStopped } from '../../functions/compose/servers/stages.ts';
import { poolOf, type StatefulSet } from '../../functions/compose/servers/pods/workload.ts';
import type { KubeObject } from '../../schemas/resource.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import type { Change } from '../changes.ts';
import type { FindInput, Present } from './present.ts';
import { podSecretsOf } from '../../functions/compose/servers/pods/pod-secrets.ts';
import { hasSameTemplate } from '../../functions/compose/servers/rollout.ts';
import type { Result } from '../results.ts';
import { withGeneratedSecrets } from '../generated-secrets.ts';
import { secretsUsedBy } from '../../functions/compose/servers/generated-secrets.ts';

export interface PoolForecast {
  changes: Change[];
  /** Why the Tenant's servers stay as they are. */
  refusal?: Result['error'];
  /** Why it cannot be told which servers restart. */
  unknown?: Result['error'];
}

const setsIn = (children: KubeObject[]): StatefulSet[] =>
  children.filter(({ kind }) => kind === 'StatefulSet') as StatefulSet[];

/** As Kubernetes reports it once every pod is replaced and ready. */
function rolledOut(set: StatefulSet): StatefulSet {
  const { replicas } = set.spec;
  const status = { observedGeneration: 1, replicas, readyReplicas: replicas, updatedReplicas: replicas };
  return { ...set, metadata: { ...set.metadata, generation: 1 }, status };
}

async function secretsOf(tenant: Tenant, find: FindInput): Promise<KubeObject[]> {
  const named = namedInputs(tenant, []).filter(({ content }) => content);
  const found = await Promise.all(named.map(({ kind, name }) => find(tenant.metadata.namespace, kind, name)));
  return found.filter((input) => input !== undefined);
}

function restartOf(sets: StatefulSet[], how: 'together' | 'one at a time'): Change[] {
  if (sets.length === 0) return [];
  const servers = sets.reduce((count, { spec }) => count + spec.replicas, 0);
  const isOutage = how === 'together' || sets.some(({ spec }) => spec.replicas === 1);
  const after = sets.map(({ metadata, spec }) =>
    spec.replicas === 1 ? `${metadata.name}-0` : `${metadata.name}-{0..${spec.replicas - 1}}`,
  );
  const risk = isOutage
    ? `${servers === 1 ? 'the only server restarts' : 'the servers restart together'}, which is an outage`
    : undefined;
  return [{ action: 'update', field: `servers that restart ${how}`, after, ...(risk && { risk }) }];
}

/** Follows the rollout that `step` leads through, as if each stage went well. */
function restartsFrom(running: StatefulSet[], step: (sets: StatefulSet[]) => Desired): Change[] {
  let sets = running;
  for (let turn = 0; turn <= running.length; turn++) {
    const next = setsIn(step(sets).children);
    if (next.some(isJoining)) return restartOf(running, 'together');
    const stopping = running.filter((set) => next.some((other) => poolOf(other) === poolOf(set) && isStopped(other)));
    if (stopping.length > 0) return restartOf(stopping, 'together');
    sets = next.map(rolledOut);
  }
  const keepsItsPods = (set: StatefulSet): boolean =>
    sets.some((other) => poolOf(other) === poolOf(set) && hasSameTemplate(set, other));
  const replaced = running.filter((set) => !keepsItsPods(set));
  return restartOf(replaced, 'one at a time');
}

/** What the hosts would do to the servers of a Tenant that has pools, or had. */
export async function forecastPools(
  now: Tenant,
  next: Tenant,
  present: Present,
  nextInput: FindInput,
  options: ComposeOptions,
): Promise<PoolForecast> {
  const composing = (tenant: Tenant, { children, related }: Omit<Observed, 'tenant'>): Desired =>
    compose({ tenant, children, related, problems: [] }, new Date(), options);
  const unpaused = { ...now, metadata: { ...now.metadata, annotations: undefined } };
  const asIfRunning = async (): Promise<Pick<Observed, 'children' | 'related'>> => {
    const related = withGeneratedSecrets(now, await secretsOf(now, present.input));
    return { children: setsIn(composing(unpaused, { children: [], related }).children).map(rolledOut), related: [] };
  };
  const { children, related } = await (present.serversOf?.(now) ?? asIfRunning());
  const store = present.objects.get(`ObjectStore ${now.metadata.namespace}/${now.metadata.name}`);
  const inUse = present.serversOf ? [] : secretsUsedBy({ sets: setsIn(children), pods: [] });
  const standIns = withGeneratedSecrets(now, []).filter(({ metadata }) => inUse.includes(metadata.name));
  const inputs = [...standIns, ...related, ...(await secretsOf(next, nextInput))];
  const step = (sets: StatefulSet[]): Desired =>
    composing(next, { children: [...sets, ...(store ? [store] : [])], related: inputs });

  const { reason = '', message = '' } = step(setsIn(children)).status;
  if (reason === 'PoolChangeRefused') return { changes: [], refusal: { reason, message } };
  const lacksKey = reason === 'NoRootCredentials' || (reason === 'SecretNotFound' && present.serversOf !== undefined);
  if (lacksKey) return { changes: [], unknown: { reason, message } };
  // Without a Secret of theirs the servers are held as they are, which would read as no restart.
  const missing = podSecretsOf(next.spec).find(
    ({ name, rollsOn }) =>
      rollsOn.length > 0 && !inputs.some((input) => input.kind === 'Secret' && input.metadata.name === name),
  );
  const unknown = missing && {
    reason: 'SecretNotFound',
    message: `which servers restart cannot be told without Secret ${missing.name}: add it to the files`,
  };
  return { changes: restartsFrom(setsIn(children), step), unknown };
}
