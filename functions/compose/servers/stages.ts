import { digestOf } from '../../../schemas/values/digest.ts';
import { defined } from '../../../schemas/values/json.ts';
import { GROUP, type KubeObject } from '../../../schemas/resource.ts';
import { annotated, asDesired } from '../children.ts';
import { containerOf, statesOf, type Pod, type PodTemplate, type StatefulSet } from './pods/workload.ts';

// The stages that a StatefulSet passes through. They are written on it, because compose() remembers nothing.

/** On a StatefulSet that is scaled to nothing for a restart: how many servers it had. */
const STOPPED = `${GROUP}/stopped-servers`;
/** On the pods of a pool that the other servers do not know yet: a digest of its StatefulSet. */
const JOINING = `${GROUP}/joining`;

export function isStopped({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[STOPPED] !== undefined;
}

export function stopped(set: StatefulSet): StatefulSet {
  const servers = set.metadata.annotations?.[STOPPED] ?? String(set.spec.replicas);
  return annotated({ ...set, spec: { ...set.spec, replicas: 0 } }, { [STOPPED]: servers });
}

/** A restart that cannot go on must not leave the servers stopped: they come back as they were. */
export function resumed<T extends KubeObject>(children: T[]): T[] {
  if (!children.every((object) => object.kind !== 'StatefulSet' || isStopped(object))) return children;
  return children.map((object) => {
    if (object.kind !== 'StatefulSet') return object;
    const spec = { ...(object.spec as object), replicas: Number(object.metadata.annotations?.[STOPPED]) };
    return annotated({ ...object, spec }, { [STOPPED]: undefined });
  });
}

export function unchanged(set: StatefulSet): StatefulSet {
  return asDesired(set) as StatefulSet;
}

export function joiningDigestOf({ metadata }: PodTemplate): string | undefined {
  return metadata?.annotations?.[JOINING];
}

export function isJoining(set: StatefulSet): boolean {
  return joiningDigestOf(set.spec.template) !== undefined;
}

/**
 * Pods that take their nodes, volumes and image, but run no server, and so are never ready.
 * A server of the new pool would accept objects that the others, not knowing the pool, would call missing.
 */
export function joining(set: StatefulSet): StatefulSet {
  const { metadata, spec } = set.spec.template;
  const idle = {
    command: ['sleep', '2147483647'],
    startupProbe: undefined,
    livenessProbe: undefined,
    lifecycle: undefined,
  };
  const container = defined({ ...containerOf({ spec }), ...idle, readinessProbe: { tcpSocket: { port: 'http' } } });
  const template = {
    metadata: { ...metadata, annotations: { ...metadata?.annotations, [JOINING]: digestOf(set.spec) } },
    spec: { ...spec, terminationGracePeriodSeconds: 1, containers: [container] },
  };
  return { ...set, spec: { ...set.spec, template: template as PodTemplate } };
}

/** Whether the kubelet got as far as starting its container. An image need not have `sleep`. */
export function isPlaced(pod: Pod): boolean {
  const { state, lastState } = statesOf(pod);
  return !pod.metadata.deletionTimestamp && Boolean(state?.running ?? state?.terminated ?? lastState?.terminated);
}
