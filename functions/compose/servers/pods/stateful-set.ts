import { defined, type JsonObject } from '../../../../schemas/values/json.ts';
import type { KeyNames } from '../../../../schemas/keys/key-pair.ts';
import { GROUP } from '../../../../schemas/resource.ts';
import type { Pool, Probe, Variable } from '../../../../schemas/tenant/servers.ts';
import { environment, logFolder, OIDC_CA_FOLDER } from './environment.ts';
import { CONSOLE_PORT, S3_PORT, type Layout } from '../layout.ts';
import { securityContexts } from './security.ts';
import { caKey } from '../tls/tls-settings.ts';
import type { TlsPlan } from '../tls/tls.ts';
import { CONTAINER, type ClaimTemplate, type StatefulSet } from './workload.ts';

export const RESTART_ANNOTATION = `${GROUP}/restart-digest`;
export const SIGN_IN_ANNOTATION = `${GROUP}/sign-in-changed`;
/** The time that the other servers get to take a restarted one back, before the next one stops. */
const REJOIN_SECONDS = 10;

export interface PodSettings {
  image: string;
  rootKey: KeyNames;
  openshift: boolean;
  tls: TlsPlan | undefined;
  restartDigest: string | undefined;
  /** The variables of all the pools that run. */
  running: Variable[];
  /** What identity providers need: origins to call, and a restart whenever `restartAt` changes. */
  signIn?: { origins: string[]; restartAt?: string };
}

const claimOf = (storage: string): JsonObject => ({
  accessModes: ['ReadWriteOnce'],
  resources: { requests: { storage } },
});

export function claims(layout: Layout, pool: Pool): ClaimTemplate[] {
  const { volumesPerServer, volumeClaimTemplate, labels, annotations } = pool.persistence;
  const data = Array.from({ length: volumesPerServer }, (_, index) => ({
    metadata: defined({ name: `vol-${index}`, labels: { ...layout.claimLabels(pool), ...labels }, annotations }),
    spec: { ...claimOf('10Gi'), ...volumeClaimTemplate },
  }));
  const { mode, storageSize = '5Gi', storageClass } = layout.tenant.spec.logging ?? {};
  const logs = {
    metadata: { name: 'logs', labels: layout.claimLabels(pool) },
    spec: defined({ ...claimOf(storageSize), storageClassName: storageClass }),
  };
  return mode === 'persistent' ? [...data, logs] : data;
}

function probe(path: string, tls: TlsPlan | undefined, overrides: Probe = {}): JsonObject {
  if (overrides.httpGet ?? overrides.tcpSocket ?? overrides.exec) return { timeoutSeconds: 5, ...overrides };
  // The kubelet has no client certificate.
  if (tls?.demandsClientCertificates) return { tcpSocket: { port: S3_PORT }, ...overrides };
  return { httpGet: { path, port: S3_PORT, scheme: tls ? 'HTTPS' : 'HTTP' }, timeoutSeconds: 5, ...overrides };
}

function container(
  layout: Layout,
  pool: Pool,
  { image, rootKey, tls, running, signIn }: PodSettings,
  securityContext: JsonObject,
): JsonObject {
  const { spec } = layout.tenant;
  const logs = logFolder(spec);
  return defined({
    name: CONTAINER,
    image,
    imagePullPolicy: spec.imagePullPolicy,
    env: environment(layout, pool, rootKey, tls?.variables ?? [], running, signIn?.origins),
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
      ...(spec.oidc?.extraCaCertSecretRef
        ? [{ name: 'rustfs-oidc-ca', mountPath: OIDC_CA_FOLDER, readOnly: true }]
        : []),
      ...(spec.additionalVolumeMounts ?? []),
    ],
    resources: pool.resources,
    lifecycle: spec.lifecycle,
    startupProbe: probe('/health', tls, { failureThreshold: 60, ...spec.startupProbe }),
    livenessProbe: probe('/health', tls, spec.livenessProbe),
    readinessProbe: probe('/health/ready', tls, spec.readinessProbe),
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext,
  });
}

export function statefulSet(
  layout: Layout,
  pool: Pool,
  settings: PodSettings,
  existing: StatefulSet | undefined,
): StatefulSet {
  const { openshift, tls, restartDigest, signIn } = settings;
  const { spec } = layout.tenant;
  const security = securityContexts(spec, pool, openshift, existing?.spec.template);
  const oidcCa = caKey(spec.oidc?.extraCaCertSecretRef);
  const volumes = [
    ...(spec.logging?.mode === 'emptydir' ? [{ name: 'logs', emptyDir: {} }] : []),
    ...(tls ? [tls.volume] : []),
    ...(oidcCa
      ? [{ name: 'rustfs-oidc-ca', secret: { secretName: oidcCa.name, items: [{ key: oidcCa.key, path: 'ca.crt' }] } }]
      : []),
    ...(spec.additionalVolumes ?? []),
  ];
  const pod = defined({
    serviceAccountName: spec.serviceAccountName ?? layout.name('sa'),
    automountServiceAccountToken: spec.serviceAccountName ? undefined : false,
    hostUsers: spec.hostUsers ?? security.hostUsers,
    securityContext: security.pod,
    containers: [container(layout, pool, settings, security.container)],
    volumes: volumes.length > 0 ? volumes : undefined,
    imagePullSecrets: spec.imagePullSecret && [spec.imagePullSecret],
    schedulerName: spec.scheduler,
    priorityClassName: pool.priorityClassName ?? spec.priorityClassName,
    nodeSelector: pool.nodeSelector,
    affinity: pool.affinity,
    tolerations: pool.tolerations,
    topologySpreadConstraints: pool.topologySpreadConstraints,
  });
  const restarts = defined({ [RESTART_ANNOTATION]: restartDigest, [SIGN_IN_ANNOTATION]: signIn?.restartAt });
  const annotations = Object.keys(restarts).length > 0 ? restarts : undefined;
  const set = {
    replicas: pool.servers,
    minReadySeconds: REJOIN_SECONDS,
    serviceName: layout.name('hl'),
    podManagementPolicy: spec.podManagementPolicy ?? 'Parallel',
    selector: { matchLabels: layout.selector(pool) },
    persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' },
    template: { metadata: defined({ labels: layout.labels(pool), annotations }), spec: pod },
    volumeClaimTemplates: claims(layout, pool),
  };
  return layout.child('StatefulSet', layout.name(pool.name), set, pool) as StatefulSet;
}
