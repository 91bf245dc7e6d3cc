import { defined, type JsonObject } from '../../../schemas/json.ts';
import { GROUP, type KubeObject } from '../../../schemas/resource.ts';
import type { Pool, Variable } from '../../../schemas/servers.ts';
import { child } from '../children.ts';
import { environment, logFolder } from './environment.ts';
import { CONSOLE_PORT, S3_PORT, type Layout } from './layout.ts';
import { securityContexts } from './security.ts';
import type { TlsPlan } from './tls.ts';

// The RustFS operator's default, so that a move changes no version.
const DEFAULT_IMAGE = 'rustfs/rustfs:1.0.0-beta.10';

export interface Claim {
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  spec: JsonObject;
}

/** The parts of an existing StatefulSet that compose() reads. */
export interface StatefulSet extends KubeObject {
  spec: {
    podManagementPolicy?: string;
    volumeClaimTemplates?: Claim[];
    template: { spec: { containers: { name: string; env?: Variable[] }[] } };
  };
  status?: { observedGeneration?: number; readyReplicas?: number; updatedReplicas?: number };
}

export interface PodSettings {
  openshift: boolean;
  tls: TlsPlan | undefined;
  restartDigest: string | undefined;
}

const claimOf = (storage: string): JsonObject => ({
  accessModes: ['ReadWriteOnce'],
  resources: { requests: { storage } },
});

export function claims(layout: Layout, pool: Pool): Claim[] {
  const { volumesPerServer, volumeClaimTemplate, labels, annotations } = pool.persistence;
  const data = Array.from({ length: volumesPerServer }, (_, index) => ({
    metadata: defined({ name: `vol-${index}`, labels: { ...layout.labels(pool), ...labels }, annotations }),
    spec: { ...claimOf('10Gi'), ...volumeClaimTemplate },
  }));
  const { mode, storageSize = '5Gi', storageClass } = layout.tenant.spec.logging ?? {};
  const logs = {
    metadata: { name: 'logs', labels: layout.labels(pool) },
    spec: defined({ ...claimOf(storageSize), storageClassName: storageClass }),
  };
  return mode === 'persistent' ? [...data, logs] : data;
}

function probe(path: string, tls: TlsPlan | undefined): JsonObject {
  // The kubelet has no client certificate.
  if (tls?.demandsClientCertificates) return { tcpSocket: { port: S3_PORT } };
  return { httpGet: { path, port: S3_PORT, scheme: tls ? 'HTTPS' : 'HTTP' }, timeoutSeconds: 5 };
}

function container(layout: Layout, pool: Pool, tls: TlsPlan | undefined, securityContext: JsonObject): JsonObject {
  const { spec } = layout.tenant;
  const logs = logFolder(spec);
  return defined({
    name: 'rustfs',
    image: spec.image ?? DEFAULT_IMAGE,
    imagePullPolicy: spec.imagePullPolicy,
    env: environment(layout, pool, tls?.variables ?? []),
    ports: [
      { name: 'http', containerPort: S3_PORT, protocol: 'TCP' },
      { name: 'console', containerPort: CONSOLE_PORT, protocol: 'TCP' },
    ],
    volumeMounts: [
      ...Array.from({ length: pool.persistence.volumesPerServer }, (_, index) => ({
        name: `vol-${index}`,
        mountPath: layout.volumePath(pool, index),
      })),
      ...(logs ? [{ name: 'logs', mountPath: logs }] : []),
      ...(tls ? [tls.mount] : []),
    ],
    resources: pool.resources,
    lifecycle: spec.lifecycle,
    startupProbe: { ...probe('/health', tls), failureThreshold: 60 },
    livenessProbe: probe('/health', tls),
    readinessProbe: probe('/health/ready', tls),
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext,
  });
}

export function statefulSet(layout: Layout, pool: Pool, { openshift, tls, restartDigest }: PodSettings): KubeObject {
  const { spec } = layout.tenant;
  const security = securityContexts(spec, pool, openshift);
  const volumes = [
    ...(spec.logging?.mode === 'emptydir' ? [{ name: 'logs', emptyDir: {} }] : []),
    ...(tls ? [tls.volume] : []),
  ];
  const pod = defined({
    serviceAccountName: spec.serviceAccountName ?? layout.name('sa'),
    automountServiceAccountToken: spec.serviceAccountName ? undefined : false,
    hostUsers: spec.hostUsers ?? (openshift ? false : undefined),
    securityContext: security.pod,
    containers: [container(layout, pool, tls, security.container)],
    volumes: volumes.length > 0 ? volumes : undefined,
    imagePullSecrets: spec.imagePullSecret && [spec.imagePullSecret],
    schedulerName: spec.scheduler,
    priorityClassName: pool.priorityClassName ?? spec.priorityClassName,
    nodeSelector: pool.nodeSelector,
    affinity: pool.affinity,
    tolerations: pool.tolerations,
    topologySpreadConstraints: pool.topologySpreadConstraints,
  });
  const annotations = restartDigest ? { [`${GROUP}/restart-digest`]: restartDigest } : undefined;
  const set = {
    replicas: pool.servers,
    serviceName: layout.name('hl'),
    podManagementPolicy: spec.podManagementPolicy ?? 'Parallel',
    selector: { matchLabels: layout.selector(pool) },
    persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' },
    template: { metadata: defined({ labels: layout.labels(pool), annotations }), spec: pod },
    volumeClaimTemplates: claims(layout, pool),
  };
  return child(layout.tenant, 'StatefulSet', layout.name(pool.name), set, layout.labels(pool));
}
