// What kustomize must rewrite when it renames something. Fields are known by their names, in every kind.
import type { JsonObject } from '../schemas/values/json.ts';
import { KIND_NAMES, KINDS } from '../schemas/kinds/definitions.ts';
import { GROUP } from '../schemas/resource.ts';

export interface Schema {
  type?: string;
  properties?: Record<string, Schema>;
  items?: Schema;
}

const GROUPS: Record<string, string> = {
  ...Object.fromEntries(KIND_NAMES.map((kind) => [kind, GROUP])),
  Issuer: 'cert-manager.io',
  ClusterIssuer: 'cert-manager.io',
  PriorityClass: 'scheduling.k8s.io',
  StorageClass: 'storage.k8s.io',
  Gateway: 'gateway.networking.k8s.io',
};

/** The first that matches a field's path counts. */
const TARGETS: [RegExp, string[]][] = [
  // We write these, under the names given.
  [/\/(secret|connectionSecret)$/, []],
  [/(Secret|SecretRef|[sS]ecretName)$/, ['Secret']],
  [/\/configMapKeyRef$/, ['ConfigMap']],
  [/\/storeRef$/, ['ObjectStore', 'Tenant']],
  [/\/bucketRef$/, ['Bucket']],
  [/\/(serviceAccountName|serviceAccounts)$/, ['ServiceAccount']],
  [/\/issuerRef$/, ['Issuer', 'ClusterIssuer']],
  [/\/priorityClassName$/, ['PriorityClass']],
  [/\/logging\/storageClass$/, ['StorageClass']],
];

/** Inside the fields whose shape Kubernetes defines: by field, each path below it and the kind that it names. */
const IN_OPAQUE_FIELDS: Record<string, Record<string, string>> = {
  valueFrom: { 'secretKeyRef/name': 'Secret', 'configMapKeyRef/name': 'ConfigMap' },
  additionalVolumes: {
    'secret/secretName': 'Secret',
    'projected/sources/secret/name': 'Secret',
    'configMap/name': 'ConfigMap',
    'projected/sources/configMap/name': 'ConfigMap',
    'persistentVolumeClaim/claimName': 'PersistentVolumeClaim',
  },
  volumeClaimTemplate: { storageClassName: 'StorageClass' },
  parentRefs: { name: 'Gateway' },
};

/** Each path that holds a name, with the kind that it names. */
export function referencesIn(schema: Schema, path: string): [path: string, kind: string][] {
  return Object.entries((schema.items ?? schema).properties ?? {}).flatMap(([name, field]): [string, string][] => {
    const here = `${path}/${name}`;
    const inside = IN_OPAQUE_FIELDS[name];
    if (inside) return Object.entries(inside).map(([below, kind]) => [`${here}/${below}`, kind]);
    const [, kinds] = TARGETS.find(([pattern]) => pattern.test(here)) ?? [];
    if (!kinds && /Refs?$/.test(name)) throw new Error(`${here} is a reference of an unknown kind: add it to TARGETS`);
    // Given the whole reference, kustomize also minds its namespace.
    const holder = field.properties && !field.properties.namespace ? `${here}/name` : here;
    return kinds ? kinds.map((kind) => [holder, kind]) : referencesIn(field, here);
  });
}

export function nameReferences(): JsonObject[] {
  const all = KIND_NAMES.flatMap((kind) =>
    referencesIn(KINDS[kind].spec as Schema, 'spec').map(([path, target]) => ({ target, kind, path })),
  );
  return [...new Set(all.map(({ target }) => target))].map((target) => ({
    ...(GROUPS[target] ? { group: GROUPS[target] } : { version: 'v1' }),
    kind: target,
    fieldSpecs: all.filter((one) => one.target === target).map(({ kind, path }) => ({ group: GROUP, kind, path })),
  }));
}
