import type { Static } from '@sinclair/typebox';
import {
  constrained,
  described,
  distinct,
  flag,
  integer,
  list,
  object,
  oneOf,
  opaque,
  optional,
  text,
  textMap,
} from '../validation/builders.ts';
import { PoolLifecycle } from '../kinds/object-store/decommission.ts';
import { Expose } from './expose.ts';
import { absolutePath, caReference, dnsLabel, dnsName, keyReference, reference } from '../fields.ts';
import { BYTE_QUANTITY } from '../values/quantity.ts';
import { DEFAULT_IMAGE } from './rustfs-image.ts';
import { Tls } from './tls.ts';

const securityFields = {
  securityContext: optional(
    object('Overrides for the pod. An empty one leaves user and group ids to the platform.', {
      runAsUser: optional(integer('Default 10001.')),
      runAsGroup: optional(integer('Default 10001.')),
      fsGroup: optional(integer('Default 10001.')),
      runAsNonRoot: optional(flag('Default true, unless runAsUser is 0.')),
      seccompProfile: optional(opaque('As in a pod. Default RuntimeDefault.')),
    }),
  ),
  containerSecurityContext: optional(opaque("Overrides for the container's securityContext.")),
  priorityClassName: optional(dnsName("The pods' PriorityClass.")),
};

const Pool = object('Servers of one shape. Pools can be added at the end, and never reshaped.', {
  name: dnsLabel("The pool's name."),
  servers: integer('How many pods.', 1, 1024),
  persistence: object("Each server's volumes.", {
    volumesPerServer: integer('How many volumes. Each needs a physical disk of its own.', 1, 256),
    volumeClaimTemplate: optional(opaque('The spec of each claim. Default 10Gi, ReadWriteOnce. The size can grow.')),
    path: optional(absolutePath('Volumes are mounted at <path>/rustfs<n>. Default spec.mountPath.')),
    labels: optional(textMap('Labels for the claims.')),
    annotations: optional(textMap('Annotations for the claims.')),
  }),
  resources: optional(opaque('As in a container.')),
  nodeSelector: optional(textMap('As in a pod.')),
  affinity: optional(opaque('As in a pod.')),
  tolerations: optional(list('As in a pod.', opaque('A toleration.'), 64)),
  topologySpreadConstraints: optional(list('As in a pod.', opaque('A constraint.'), 64)),
  ...securityFields,
});
export type Pool = Static<typeof Pool>;

const MANAGED_VARIABLE = /^RUSTFS_(VOLUMES$|KMS_)/;

const Variable = object('An environment variable.', {
  name: constrained(text('Its name.', { minLength: 1, maxLength: 253 }), {
    message: 'Tenantry sets this variable: use spec.pools or spec.encryption',
    holds: (name) => !MANAGED_VARIABLE.test(name),
  }),
  value: optional(text('Its value.')),
  valueFrom: optional(opaque('As in a container.')),
});
export type Variable = Static<typeof Variable>;

const Kms = constrained(
  object('The KMS that lets buckets be encrypted.', {
    enabled: optional(flag('Default false.')),
    backend: optional(oneOf('Default local, which is for one server only.', ['local', 'vault'])),
    defaultKeyId: optional(text('The key for SSE-S3, created when a bucket first needs it. Default "default".')),
    local: optional(
      object('Keys kept on the first volume.', {
        keyDirectory: optional(absolutePath('A folder inside a data volume. Default .kms-keys in the first.')),
        masterKeySecretRef: optional(keyReference('A Secret key with the master key.')),
        allowInsecureDevDefaults: optional(flag('Run with no master key. For development only.')),
      }),
    ),
    vault: optional(
      object('Keys kept in Vault.', {
        endpoint: text("Vault's URL.", { pattern: '^https?://\\S+$', hint: 'write a URL with a scheme' }),
      }),
    ),
    kmsSecret: optional(reference('A Secret with vault-token.')),
  }),
  {
    field: 'local',
    message: 'the local KMS needs local.masterKeySecretRef',
    holds: ({ enabled, backend, local }) =>
      !enabled || backend === 'vault' || Boolean(local?.masterKeySecretRef ?? local?.allowInsecureDevDefaults),
  },
  {
    field: 'vault',
    message: 'the Vault KMS needs vault.endpoint and kmsSecret',
    holds: ({ enabled, backend, vault, kmsSecret }) => !enabled || backend !== 'vault' || Boolean(vault && kmsSecret),
  },
);

const Network = constrained(
  object('IP families, for every Service and for the listen addresses.', {
    ipFamilyPolicy: optional(oneOf('As in a Service.', ['SingleStack', 'PreferDualStack', 'RequireDualStack'])),
    ipFamilies: optional(list('As in a Service.', oneOf('A family.', ['IPv4', 'IPv6']), 2, 1)),
  }),
  {
    field: 'ipFamilies',
    message: 'two families must differ, and need ipFamilyPolicy PreferDualStack or RequireDualStack',
    cel: "!has(self.ipFamilies) || size(self.ipFamilies) < 2 || (self.ipFamilies[0] != self.ipFamilies[1] && has(self.ipFamilyPolicy) && self.ipFamilyPolicy != 'SingleStack')",
    holds: ({ ipFamilies = [], ipFamilyPolicy = 'SingleStack' }) =>
      ipFamilies.length < 2 || (ipFamilies[0] !== ipFamilies[1] && ipFamilyPolicy !== 'SingleStack'),
  },
);

const Probe = object('A probe.', {
  initialDelaySeconds: optional(integer('As in a container.')),
  periodSeconds: optional(integer('As in a container.', 1)),
  timeoutSeconds: optional(integer('Default 5.', 1)),
  successThreshold: optional(integer('As in a container.', 1)),
  failureThreshold: optional(integer('As in a container.', 1)),
  httpGet: optional(opaque('In place of our check.')),
  tcpSocket: optional(opaque('In place of our check.')),
  exec: optional(opaque('In place of our check.')),
});
export type Probe = Static<typeof Probe>;

const VolumeMount = object('A mount.', {
  name: dnsLabel('One of additionalVolumes.'),
  mountPath: absolutePath('Where to mount it.'),
  readOnly: optional(flag('As in a container.')),
  recursiveReadOnly: optional(text('As in a container.')),
  subPath: optional(text('As in a container.')),
  subPathExpr: optional(text('As in a container.')),
  mountPropagation: optional(text('As in a container.')),
});

/** The fields of a Tenant that describe RustFS servers. Their names are the RustFS operator's. */
export const serverFields = {
  pools: optional(constrained(list('The RustFS servers to run.', Pool, 32, 1), distinct('name'))),
  image: optional(
    text(`The RustFS image. Default: the one that runs, or ${DEFAULT_IMAGE} for a new Tenant.`, { minLength: 1 }),
  ),
  imagePullPolicy: optional(oneOf('As in a container.', ['Always', 'Never', 'IfNotPresent'])),
  imagePullSecret: optional(reference('A Secret to pull the image with.')),
  env: optional(list('More variables for RustFS.', Variable, 256)),
  lifecycle: optional(opaque('As in a container.')),
  readinessProbe: optional(described('Overrides for the check of /health/ready.', Probe)),
  livenessProbe: optional(described('Overrides for the check of /health.', Probe)),
  startupProbe: optional(described('Overrides for the first check of /health, which has 10 minutes.', Probe)),
  additionalVolumes: optional(list('More volumes for the pods.', opaque('As in a pod.'), 64)),
  additionalVolumeMounts: optional(
    constrained(list('Where RustFS sees them.', VolumeMount, 64), distinct('mountPath')),
  ),
  oidc: optional(
    object("For the servers' calls to identity providers.", {
      extraCaCertSecretRef: optional(caReference("The CA of the provider's certificate.")),
    }),
  ),
  disablePodDisruptionBudget: optional(flag('Create no PodDisruptionBudgets. Default false.')),
  expose: optional(Expose),
  logging: optional(
    object('Where RustFS logs.', {
      mode: optional(oneOf('Default stdout.', ['stdout', 'emptydir', 'persistent'])),
      mountPath: optional(absolutePath('Default /logs.')),
      storageClass: optional(dnsName('For persistent logs.')),
      storageSize: optional(
        text('For persistent logs. Default 5Gi.', { pattern: BYTE_QUANTITY, hint: 'write a size such as 5Gi' }),
      ),
    }),
  ),
  mountPath: optional(absolutePath('Where volumes are mounted, for pools that set no path. Default /data.')),
  podManagementPolicy: optional(oneOf('Default Parallel.', ['OrderedReady', 'Parallel'])),
  scheduler: optional(text("The pods' scheduler.")),
  serviceAccountName: optional(dnsName('A ServiceAccount of your own, in place of <tenant>-sa.')),
  rpcSecret: optional(
    keyReference('A Secret key that the servers authenticate to each other with. Generated along with a root key.'),
  ),
  hostUsers: optional(flag('As in a pod. Left out by default; false in OpenShift mode.')),
  network: optional(Network),
  tls: optional(Tls),
  encryption: optional(Kms),
  ...securityFields,
  createServiceAccountRbac: optional(
    constrained(flag('Only false is accepted: the servers need no Kubernetes permissions.'), {
      message:
        'createServiceAccountRbac is not supported: remove it, and bind roles to a serviceAccountName of your own',
      cel: '!self',
      holds: (value) => !value,
    }),
  ),
  poolLifecycle: optional(PoolLifecycle),
  podDeletionPolicyWhenNodeIsDown: optional(
    constrained(text('Refused: Tenantry never deletes pods.'), {
      message: 'podDeletionPolicyWhenNodeIsDown is not supported: remove it, and taint dead nodes out-of-service',
      cel: 'false',
      holds: () => false,
    }),
  ),
};
