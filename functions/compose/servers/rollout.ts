import { digestOf } from '../../../schemas/values/digest.ts';
import { isDeepStrictEqual as equal } from 'node:util';
import { GROUP } from '../../../schemas/resource.ts';
import type { Verdict } from '../../../schemas/status.ts';
import { annotated } from '../children.ts';
import type { Layout } from './layout.ts';
import { mixed, PEERS_ANNOTATION, recordedPeers, whatDivides, type Peers } from './peers.ts';
import { troubleOf } from './pod-trouble.ts';
import { isJoining, isPlaced, isStopped, joining, joiningDigestOf, resumed, stopped, unchanged } from './stages.ts';
import { RESTART_ANNOTATION } from './pods/stateful-set.ts';
import {
  conditionIn,
  isRolledOut,
  poolOf,
  volumesOf,
  type Pod,
  type PodTemplate,
  type StatefulSet,
  type Workload,
} from './pods/workload.ts';
import { contains } from '../../../schemas/values/json.ts';
import { pending } from '../verdicts.ts';

const TEMPLATE_ANNOTATION = `${GROUP}/template`;
const REVISION_LABEL = 'controller-revision-hash';
/** How long a whole pool may be unready before its rollout counts as blocked. */
const BLOCKED_AFTER_SECONDS = 60;

export interface Goal {
  layout: Layout;
  /** One for each pool in service, as it should end up. */
  sets: StatefulSet[];
  peers: Peers;
}

/** The StatefulSets to have now. */
export interface RolloutStep {
  sets: StatefulSet[];
  /** What all the pools wait for, if anything. */
  state?: Verdict;
}

export function hasTemplateOf(wanted: StatefulSet, set: StatefulSet): boolean {
  return set.metadata.annotations?.[TEMPLATE_ANNOTATION] === digestOf(wanted.spec.template);
}

/** Compares the digests that compose() recorded. If `before` has none, the templates themselves are compared. */
export function hasSameTemplate(before: StatefulSet, after: StatefulSet): boolean {
  const [was, is] = [before, after].map(({ metadata }) => metadata.annotations?.[TEMPLATE_ANNOTATION]);
  return was === undefined ? contains(before.spec.template, after.spec.template) : was === is;
}

function recorded(wanted: StatefulSet, peers: Peers): StatefulSet {
  return annotated(wanted, {
    [TEMPLATE_ANNOTATION]: digestOf(wanted.spec.template),
    [PEERS_ANNOTATION]: JSON.stringify(peers),
  });
}

function whatDividesTemplates(before: PodTemplate, after: PodTemplate): string | undefined {
  return equal(volumesOf(before), volumesOf(after)) ? undefined : 'their pools or their scheme have changed';
}

/** For pods with no recorded peers, as from the RustFS operator. Any changed Secret may be their RPC secret. */
function whatMayDivide(before: PodTemplate, after: PodTemplate): string | undefined {
  const [was, is] = [before, after].map(({ metadata }) => metadata?.annotations?.[RESTART_ANNOTATION]);
  return whatDividesTemplates(before, after) ?? (was && was !== is ? 'one of their Secrets has changed' : undefined);
}

/** Kubernetes replaces one pod and waits for it, but that pod cannot be ready while the others are down. */
function isBlocked(set: StatefulSet, workload: Workload): boolean {
  const { observedGeneration, readyReplicas, updateRevision } = set.status ?? {};
  if (readyReplicas || observedGeneration !== set.metadata.generation) return false;
  const isDown = (pod: Pod): boolean =>
    troubleOf(pod, workload) !== undefined ||
    workload.secondsSince(conditionIn(pod, 'Ready')?.lastTransitionTime) > BLOCKED_AFTER_SECONDS;
  const outdated = workload
    .podsOf(poolOf(set))
    .filter(({ metadata }) => !metadata.deletionTimestamp && metadata.labels?.[REVISION_LABEL] !== updateRevision);
  return outdated.length > 0 && outdated.every(isDown);
}

/** Why all the pods of a pool must be gone before any of its new ones starts, if they must. */
function whyStop(wanted: StatefulSet, { peers }: Goal, workload: Workload): string | undefined {
  const set = workload.setOf(poolOf(wanted));
  const record = set && recordedPeers(set);
  const { template } = wanted.spec;
  const pods = workload.podsOf(poolOf(wanted)).filter((pod) => !workload.isLost(pod));
  const divided = record
    ? (whatDividesTemplates(set.spec.template, template) ?? whatDivides(record, peers))
    : [...(set ? [set.spec.template] : []), ...pods].map((pod) => whatMayDivide(pod, template)).find(Boolean);
  if (divided || !set) return divided;
  if (isJoining(set)) return 'a pool is joining';
  return isStopped(set) || isBlocked(set, workload) ? 'none of them could be ready alone' : undefined;
}

function hasStopped(set: StatefulSet | undefined, workload: Workload): boolean {
  if (!set || set.spec.replicas > 0 || set.status?.observedGeneration !== set.metadata.generation) return false;
  const pods = workload.podsOf(poolOf(set));
  return pods.every((pod) => workload.isLost(pod)) && (set.status?.replicas ?? 0) <= pods.length;
}

/** The running servers stop only once a new pool is sure to start, because they cannot come back without it. */
function awaitNewPools({ layout, sets }: Goal, workload: Workload): RolloutStep | undefined {
  const members = workload.sets.filter((set) => !isJoining(set));
  if (members.length === 0) return undefined;
  const known = members.flatMap((set) => [
    poolOf(set),
    ...volumesOf(set.spec.template).map((entry) => layout.poolIn(entry)),
  ]);
  const newcomers = sets.filter((set) => !known.includes(poolOf(set))).map(joining);
  const isCurrent = (pod: PodTemplate, set: StatefulSet): boolean =>
    joiningDigestOf(pod) === joiningDigestOf(set.spec.template);
  const isWaitedFor = (set: StatefulSet): boolean => {
    const observed = workload.setOf(poolOf(set));
    if (observed && isStopped(observed)) return false;
    return (
      workload.podsOf(poolOf(set)).filter((pod) => isCurrent(pod, set) && isPlaced(pod)).length < set.spec.replicas
    );
  };
  const awaited = newcomers.find(isWaitedFor);
  if (!awaited) return undefined;
  // Pods that are never ready do not roll, so an edited newcomer is deleted and made again.
  const usable = newcomers.filter((set) => isCurrent((workload.setOf(poolOf(set)) ?? set).spec.template, set));
  return {
    sets: [...resumed(members.map(unchanged)), ...usable],
    state: pending('PoolJoining', `waiting for the pods of pool ${poolOf(awaited)}; the others run as before`),
  };
}

function restartTogether(goal: Goal, workload: Workload): RolloutStep | undefined {
  const leaving = workload.sets.filter(
    (set) => !isJoining(set) && !goal.sets.some((wanted) => poolOf(wanted) === poolOf(set)),
  );
  const reasons = new Map(leaving.map((set) => [poolOf(set), 'a pool is leaving']));
  for (const wanted of goal.sets) {
    const why = whyStop(wanted, goal, workload);
    if (why) reasons.set(poolOf(wanted), why);
  }
  if (reasons.size === 0) return undefined;

  const [why] = reasons.values();
  const state = pending('RestartingTogether', `the servers restart together, because ${why}`);
  const mayStart = [...reasons.keys()].every((pool) => hasStopped(workload.setOf(pool), workload));
  const next = (wanted: StatefulSet): StatefulSet => {
    const set = workload.setOf(poolOf(wanted));
    if (set && !reasons.has(poolOf(set))) return unchanged(set);
    return mayStart ? recorded(wanted, goal.peers) : stopped(set ? unchanged(set) : wanted);
  };
  return { sets: [...goal.sets, ...(mayStart ? [] : leaving)].map(next), state };
}

/** Kubernetes replaces the pods of a pool one at a time. The pools take turns, except that an unhealthy pool does not wait. */
function rollInTurn({ sets, peers }: Goal, workload: Workload): RolloutStep {
  let isSomeRolling = workload.sets.some((set) => !isJoining(set) && !isRolledOut(set));
  const next = (wanted: StatefulSet): StatefulSet => {
    const set = workload.setOf(poolOf(wanted));
    const record = set && recordedPeers(set);
    if (!record) return recorded(wanted, peers);
    if (hasTemplateOf(wanted, set) && isRolledOut(set)) return recorded(wanted, peers);
    const isHealthy = isRolledOut(set) && (set.status?.readyReplicas ?? 0) >= set.spec.replicas;
    if (isHealthy && isSomeRolling) return unchanged(set);
    isSomeRolling = true;
    return recorded(wanted, mixed(record, peers));
  };
  return { sets: sets.map(next) };
}

/** The next step from the StatefulSets that exist to those of `goal`. */
export function nextStep(goal: Goal, workload: Workload): RolloutStep {
  const [only] = goal.sets;
  if (goal.sets.length === 1 && only?.spec.replicas === 1 && workload.sets.every((set) => poolOf(set) === poolOf(only)))
    return { sets: [recorded(only, goal.peers)] };
  return awaitNewPools(goal, workload) ?? restartTogether(goal, workload) ?? rollInTurn(goal, workload);
}
