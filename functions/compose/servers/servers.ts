import { digestOf } from '../../../schemas/values/digest.ts';
import { spareServers } from '../../../schemas/tenant/erasure.ts';
import { defined } from '../../../schemas/values/json.ts';
import type { ObjectStore, ObjectStoreSpec } from '../../../schemas/kinds/object-store/object-store.ts';
import type { KubeObject } from '../../../schemas/resource.ts';
import type { Pool } from '../../../schemas/tenant/servers.ts';
import type { Verdict } from '../../../schemas/status.ts';
import { annotated } from '../children.ts';
import type { ComposeOptions, Lookup } from '../observed.ts';
import type { Report } from '../report.ts';
import { certificates, planTls, type TlsPlan } from './tls/tls.ts';
import { decommissionState, requestsFor, RETIRED_ANNOTATION } from './decommission.ts';
import { environment } from './pods/environment.ts';
import { routes, services } from './services.ts';
import { imageCondition, imageFor } from './pods/image.ts';
import { S3_PORT, type Layout } from './layout.ts';
import { secretsObstacle } from './obstacles.ts';
import { peersOf } from './peers.ts';
import { podSecretsOf, restartDigest, rootKeyNames, secretValuesOf } from './pods/pod-secrets.ts';
import { stuckPods } from './pod-trouble.ts';
import { poolReports, serversState } from './pool-state.ts';
import { refuseStartingPublic } from './public-keys.ts';
import { nextStep, type Goal, type RolloutStep } from './rollout.ts';
import { isJoining, resumed, unchanged } from './stages.ts';
import { SIGN_IN_ANNOTATION, statefulSet, type PodSettings } from './pods/stateful-set.ts';
import { tlsSettings } from './tls/tls-settings.ts';
import { growthState, withSizes } from './pods/volumes.ts';
import { containerOf, poolOf, type Workload } from './pods/workload.ts';
import { generatedSecretName, type GeneratedSecret } from '../../../schemas/tenant/generated-secrets.ts';
import { failed } from '../verdicts.ts';

/** A Tenant's servers, as its spec has them and as they are. */
export interface ServerInputs {
  layout: Layout;
  workload: Workload;
  store: ObjectStore | undefined;
  related: Lookup;
  options: ComposeOptions;
}

export interface Servers {
  children: KubeObject[];
  /** How the worker reaches them, or why it cannot. */
  access: ObjectStoreSpec | Verdict;
}

const NO_CERT_MANAGER = failed(
  'CertManagerMissing',
  'spec.tls: manageCertificate needs cert-manager: install it, or supply the Secret yourself',
);
const NO_GATEWAY_API = failed(
  'GatewayApiMissing',
  "spec.expose: httpRoute needs the Gateway API, and under Metacontroller the chart's gatewayApi.enabled: add that, or use ingress",
);

function accessTo(
  { layout, workload }: ServerInputs,
  tls: TlsPlan | undefined,
  revision: string | undefined,
): Servers['access'] {
  const { credsSecret } = layout.tenant.spec;
  if (!credsSecret)
    return failed('NoRootCredentials', 'nothing can be provisioned without a root key: set spec.credsSecret');
  if (tls?.demandsClientCertificates) {
    return failed(
      'ClientCertificateRequired',
      'the worker has no client certificate: remove clientCaSecretRef from spec.tls',
    );
  }
  const endpoint = `${tls ? `https://${tls.host}` : `http://${layout.host('io')}`}:${S3_PORT}`;
  const servers = defined({ revision, queueDir: layout.queueFolder(), decommission: requestsFor(layout, workload) });
  const asked = Object.keys(servers).length > 0 ? servers : undefined;
  return defined({ backend: 'rustfs', endpoint, caSecret: tls?.ca, credsSecret, servers: asked });
}

/** A store whose servers do not exist yet, and that asks the worker for their Secrets. */
export function generatingStore(layout: Layout, secrets: GeneratedSecret[]): ObjectStoreSpec {
  return {
    backend: 'rustfs',
    endpoint: `http://${layout.host('io')}:${S3_PORT}`,
    credsSecret: { name: generatedSecretName(layout.tenant.metadata.name, 'root') },
    servers: { generate: { secrets, pools: layout.pools.map(({ name }) => name) } },
  };
}

function serviceAccounts(layout: Layout): KubeObject[] {
  if (layout.tenant.spec.serviceAccountName) return [];
  const { spec: _none, ...account } = layout.child('ServiceAccount', layout.name('sa'), undefined);
  return [Object.assign(account, { automountServiceAccountToken: false })];
}

function budgets(layout: Layout): KubeObject[] {
  const { disablePodDisruptionBudget, env } = layout.tenant.spec;
  return (disablePodDisruptionBudget ? [] : layout.pools).map((pool) => {
    // A budget of none would block every drain of a node for good.
    const maxUnavailable = Math.max(1, spareServers(pool, env));
    const budget = { maxUnavailable, selector: { matchLabels: layout.selector(pool) } };
    return layout.child('PodDisruptionBudget', layout.name(pool.name), budget, pool);
  });
}

/** Running servers are never rolled onto a Secret that is missing or wrong. New ones may wait for one that is missing. */
function stepAround(obstacle: Verdict, goal: Goal, workload: Workload): RolloutStep {
  const wouldNotStart = ['InvalidSecret', 'NoRootCredentials'].includes(obstacle.reason);
  if (workload.sets.length > 0 || workload.pods.length > 0 || wouldNotStart)
    return { sets: resumed(workload.sets.map(unchanged)), state: obstacle };
  return { ...nextStep(goal, workload), state: obstacle };
}

/** Adds each pool's state to the report, and returns whether all servers run as `goal` has them. */
function reportPools(
  { layout, workload, related }: ServerInputs,
  goal: Goal,
  step: RolloutStep,
  report: Report,
): boolean {
  const secrets = secretValuesOf(layout.tenant.spec, related);
  const isHeld = step.state && !['PoolJoining', 'RestartingTogether'].includes(step.state.reason);
  let isSettled = !step.state;
  for (const wanted of isHeld ? [] : goal.sets) {
    const pool = poolOf(wanted);
    const unsettled = serversState(wanted, workload);
    const stuck = unsettled && stuckPods(workload.podsOf(pool), workload, secrets);
    for (const state of [stuck ?? (step.state ? undefined : unsettled), growthState(wanted, workload)])
      if (state) report.add(`pool ${pool}`, state);
    isSettled &&= !unsettled;
  }
  if (step.state) report.add('servers', step.state);
  return isSettled;
}

/** The time of the last restart stays on the pods, since taking it off would restart them again. */
function signInOf(store: ObjectStore | undefined, { sets }: Workload): PodSettings['signIn'] {
  const { origins = [], restartAt } = store?.status?.signIn ?? {};
  const earlier = sets.map(({ spec }) => spec.template.metadata?.annotations?.[SIGN_IN_ANNOTATION]);
  return { origins, restartAt: [restartAt, ...earlier].filter(Boolean).sort().at(-1) };
}

/** The workload of a Tenant with pools. */
export function composeServers(inputs: ServerInputs, report: Report): Servers {
  const { layout, workload, store, related, options } = inputs;
  const { tenant } = layout;
  const settings = tlsSettings(tenant.spec);
  const tls = settings && planTls(layout, settings, related);
  const image = imageFor(tenant, workload);
  const rootKey = rootKeyNames(tenant.spec, related);
  const env = environment(layout, layout.pools[0] as Pool, rootKey, []);

  const pod = {
    image,
    rootKey,
    tls,
    openshift: options.openshift ?? false,
    restartDigest: restartDigest(podSecretsOf(tenant.spec, related), related),
    running: workload.sets.flatMap(({ spec }) => containerOf(spec.template)?.env ?? []),
    signIn: signInOf(store, workload),
  };
  const sets = layout.pools.map((pool) => {
    const existing = workload.setOf(pool.name);
    const member = existing && !isJoining(existing) ? existing : undefined;
    return withSizes(statefulSet(layout, pool, pod, member), member);
  });
  const goal = { layout, sets, peers: peersOf(env, tls?.trust, related) };

  const issued = certificates(layout, settings);
  const lacksCertManager = issued.length > 0 && options.certManager === false;
  const obstacle = lacksCertManager
    ? NO_CERT_MANAGER
    : (secretsObstacle(layout, env, image, related) ??
      refuseStartingPublic(layout, env, workload, related) ??
      tls?.problem);
  const step = obstacle ? stepAround(obstacle, goal, workload) : nextStep(goal, workload);

  const isSettled = reportPools(inputs, goal, step, report);
  const revision = isSettled
    ? digestOf([sets.map(({ spec }) => spec.template), goal.peers])
    : store?.spec.servers?.revision;
  const access = accessTo(inputs, tls, revision);
  report.conditions.push(imageCondition(tenant, image));
  report.pools = poolReports(layout, workload, store, image);
  for (const pool of report.pools) {
    const state = decommissionState(pool);
    // Without a way in for the worker, waiting would never end.
    if (state) report.add(`pool ${pool.name}`, 'backend' in access ? state : access);
  }

  const exposed = routes(layout, tls !== undefined);
  const served = exposed.filter(({ kind }) => kind !== 'HTTPRoute' || options.gatewayApi !== false);
  if (served.length < exposed.length) report.add('routes', NO_GATEWAY_API);

  const retired = { [RETIRED_ANNOTATION]: layout.retired.join(',') || undefined };
  const children = [
    ...serviceAccounts(layout),
    ...services(layout, tls !== undefined),
    ...(lacksCertManager ? [] : issued),
    ...step.sets.map((set) => annotated(set, retired)),
    ...budgets(layout),
    ...served,
  ];
  return { children, access };
}
