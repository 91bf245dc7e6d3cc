import type { JsonObject } from '../../../../schemas/values/json.ts';
import type { KubeObject, Metadata } from '../../../../schemas/resource.ts';
import { POOL_LABEL, SERVER_LABEL } from '../../../../schemas/tenant/server-labels.ts';
import type { Variable } from '../../../../schemas/tenant/servers.ts';
import { inOrder } from '../../children.ts';
import type { Lookup } from '../../observed.ts';
import { VOLUMES_VARIABLE } from './environment.ts';

// These types have only the fields that compose() reads.

export interface ClaimTemplate {
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  spec: JsonObject;
}

export interface PodTemplate {
  metadata?: Pick<Metadata, 'labels' | 'annotations'>;
  spec: {
    securityContext?: JsonObject;
    containers: { name: string; image?: string; env?: Variable[] }[];
  };
}

export interface StatefulSet extends KubeObject {
  spec: {
    replicas: number;
    podManagementPolicy?: string;
    volumeClaimTemplates?: ClaimTemplate[];
    template: PodTemplate;
  };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    readyReplicas?: number;
    updatedReplicas?: number;
    currentRevision?: string;
    updateRevision?: string;
  };
}

export interface ObjectCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

export interface ContainerState {
  running?: object;
  waiting?: { reason?: string; message?: string };
  terminated?: { reason?: string; message?: string; exitCode?: number; finishedAt?: string };
}

export interface Pod extends KubeObject {
  spec: PodTemplate['spec'];
  status?: {
    conditions?: ObjectCondition[];
    containerStatuses?: { name: string; state?: ContainerState; lastState?: ContainerState }[];
  };
}

export interface Claim extends KubeObject {
  spec: JsonObject;
  status?: { phase?: string; capacity?: { storage?: string }; conditions?: ObjectCondition[] };
}

export const CONTAINER = 'rustfs';

/** A pod on a dead node is never reported gone. After this long past its grace period, nothing waits for it. */
const LOST_AFTER_SECONDS = 30;

export function containerOf({ spec }: PodTemplate): PodTemplate['spec']['containers'][number] | undefined {
  return spec.containers.find(({ name }) => name === CONTAINER);
}

export function variableOf(pod: PodTemplate, name: string): string | undefined {
  return containerOf(pod)?.env?.find((variable) => variable.name === name)?.value;
}

/** The entries of RUSTFS_VOLUMES: one for each pool that the pod knows. */
export function volumesOf(pod: PodTemplate): string[] {
  return (variableOf(pod, VOLUMES_VARIABLE) ?? '').split(' ').filter(Boolean);
}

export function poolOf({ metadata }: KubeObject): string {
  return metadata.labels?.[POOL_LABEL] ?? '';
}

export function conditionIn({ status }: Pod | Claim, type: string): ObjectCondition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

export function statesOf(pod: Pod): { state?: ContainerState; lastState?: ContainerState } {
  return pod.status?.containerStatuses?.find(({ name }) => name === CONTAINER) ?? {};
}

/** Whether Kubernetes has replaced every pod of an earlier template. */
export function isRolledOut({ metadata, spec, status = {} }: StatefulSet): boolean {
  return (
    status.observedGeneration === metadata.generation &&
    (status.updatedReplicas ?? 0) >= spec.replicas &&
    status.currentRevision === status.updateRevision
  );
}

/** What exists of a Tenant's servers. */
export class Workload {
  readonly sets: StatefulSet[];
  readonly pods: Pod[];
  readonly claims: Claim[];
  readonly #now: Date;

  constructor(tenant: string, existing: Lookup, related: Lookup, now: Date) {
    const ours = (kind: string): KubeObject[] =>
      inOrder(related.ofKind(kind).filter(({ metadata }) => metadata.labels?.[SERVER_LABEL] === tenant));
    this.sets = inOrder(existing.ofKind('StatefulSet')).filter(
      (set) => !set.metadata.deletionTimestamp,
    ) as StatefulSet[];
    this.pods = (ours('Pod') as Pod[]).filter((pod) => poolOf(pod) && containerOf(pod));
    this.claims = ours('PersistentVolumeClaim') as Claim[];
    this.#now = now;
  }

  setOf(pool: string): StatefulSet | undefined {
    return this.sets.find((set) => poolOf(set) === pool);
  }

  podsOf(pool: string): Pod[] {
    return this.pods.filter((pod) => poolOf(pod) === pool);
  }

  /** NaN without a time. */
  secondsSince(time: string | undefined): number {
    return (this.#now.getTime() - Date.parse(time ?? '')) / 1000;
  }

  isLost(pod: Pod): boolean {
    return this.secondsSince(pod.metadata.deletionTimestamp) > LOST_AFTER_SECONDS;
  }
}
