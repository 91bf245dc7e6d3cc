// RustFS's default key is in its documentation, and it runs with that key when it is given none.
import { variableIn } from '../../../schemas/tenant/erasure.ts';
import type { Variable } from '../../../schemas/tenant/servers.ts';
import { ROOT_KEY_VARIABLES, RPC_SECRET_VARIABLE } from '../../../schemas/tenant/startup-checks.ts';
import type { Verdict } from '../../../schemas/status.ts';
import type { Lookup } from '../observed.ts';
import type { Layout } from './layout.ts';
import { PUBLIC_KEY, sourceOf, valueOf } from './peers.ts';
import { secretKeyOf } from './pods/pod-secrets.ts';
import { containerOf, type PodTemplate, type Workload } from './pods/workload.ts';
import { failed } from '../verdicts.ts';

const NO_SECRET_KEY = failed(
  'NoRootCredentials',
  "spec.credsSecret: the servers would start with RustFS's public default key, and none is generated for volumes that exist, or beside half a key in env: set credsSecret",
);

function secretKeyIn(env: Variable[] | undefined): Variable | undefined {
  return ROOT_KEY_VARIABLES[1]?.map((name) => variableIn(env, name)).find(Boolean);
}

function lacksSecretKey(env: Variable[] | undefined, related: Lookup): boolean {
  const variable = secretKeyIn(env);
  if (!variable) return true;
  const isKnown = variable.valueFrom === undefined || secretKeyOf(variable)?.optional === true;
  return isKnown && !valueOf(variable, related);
}

/** Each pool's pod template, or undefined for a pool that does not run. */
function runningPools({ pools }: Layout, workload: Workload): (PodTemplate | undefined)[] {
  return pools.map(({ name }) => workload.setOf(name)?.spec.template ?? workload.podsOf(name)[0]);
}

/** No pool starts with a public key, or restarts onto the default one. Pools that already run with one go on. */
export function refuseStartingPublic(
  layout: Layout,
  env: Variable[],
  workload: Workload,
  related: Lookup,
): Verdict | undefined {
  const pools = runningPools(layout, workload);
  if (lacksSecretKey(env, related)) {
    const allRunWithout = pools.every((pod) => pod && lacksSecretKey(containerOf(pod)?.env, related));
    return allRunWithout ? undefined : NO_SECRET_KEY;
  }
  const secrets = [secretKeyIn(env), variableIn(env, RPC_SECRET_VARIABLE)];
  const known = secrets.find((variable) => variable && valueOf(variable, related) === PUBLIC_KEY);
  if (!known || pools.every(Boolean)) return undefined;
  const message = `${sourceOf(known)} is RustFS's public default, with which no new pool is started: choose another`;
  return failed('InvalidSecret', message);
}
