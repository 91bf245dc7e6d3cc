import { compose } from '../../functions/index.ts';
import { allow, newKeys, resource, secret } from '../support/manifests.ts';

const stored = (object, more) => ({
  ...object,
  metadata: { ...object.metadata, uid: `uid-${object.metadata.name}`, generation: 1, resourceVersion: '1', ...more },
});

const SPEC = {
  external: { backend: 'minio', endpoint: 'https://s3.example.com' },
  credsSecret: { name: 'root' },
  tiers: [
    {
      name: 'COLD',
      type: 's3',
      s3: { endpoint: 'https://cold.example.com', bucket: 'cold' },
      credsSecret: { name: 'cold' },
    },
  ],
  policies: [{ name: 'App_RW', document: { inline: allow(['s3:*']) } }],
  buckets: [{ name: 'logs', lifecycle: { rules: [{ transitions: [{ days: 0, storageClass: 'COLD' }] }] } }],
};
const tenantWith = (change) =>
  stored(resource('Tenant', 'ns', 'prod', JSON.parse(JSON.stringify({ ...SPEC, ...change }))));
const related = ['root', 'cold'].map((name) => stored(secret('ns', name, newKeys())));

/** The Tenant's children as the worker would leave them, with `statuses` by kind in place of Ready. */
function childrenWith(statuses = {}) {
  return compose({ tenant: tenantWith(), children: [], related }, new Date()).children.map((child) => ({
    ...stored(child),
    status: {
      phase: 'Ready',
      reason: 'Reconciled',
      observedGeneration: 1,
      inputs: { 'Secret/cold': '1', 'Secret/root': '1' },
      ...statuses[child.kind],
    },
  }));
}

const ALL = ['Bucket prod.logs', 'ObjectStore prod', 'Policy prod.app-rw-HASH', 'Tier prod.cold'];
const failed = { phase: 'Failed', reason: 'RemoteNotEmpty', message: 'set adopt: true' };
const base = { tenant: tenantWith(), children: childrenWith(), related, names: ALL };

/** Request → response. `items` are the phases of the tier, the policy and the bucket. */
export const CASES = {
  'a new Tenant gets its children': { ...base, children: [], phase: 'Pending', items: 'Pending Pending Pending' },
  'it is Ready when they all are': { ...base, phase: 'Ready', items: 'Ready Ready Ready' },
  'a status behind its spec is Pending': {
    ...base,
    children: childrenWith({ Bucket: { observedGeneration: 0 } }),
    phase: 'Pending',
    items: 'Ready Ready Pending',
  },
  'a child behind the Tenant is Pending': {
    ...base,
    tenant: tenantWith({ buckets: [{ name: 'logs' }] }),
    phase: 'Pending',
    items: 'Ready Ready Pending',
  },
  'a status behind its Secret is Pending': {
    ...base,
    related: [related[0], stored(related[1], { resourceVersion: '2' })],
    phase: 'Pending',
    items: 'Pending Ready Ready',
  },
  'a missing Secret loses no child': { ...base, related: [related[0]], phase: 'Pending', items: 'Pending Ready Ready' },
  'a Failed item fails it': {
    ...base,
    children: childrenWith({ Tier: failed }),
    phase: 'Failed',
    items: 'Failed Ready Ready',
    message: /^Failed: tier COLD: set adopt: true$/,
  },
  'Pending beside Failed is Pending, and names both': {
    ...base,
    children: childrenWith({
      Tier: failed,
      Bucket: { phase: 'Pending', reason: 'WaitingForTier', message: 'waiting' },
    }),
    ...{
      phase: 'Pending',
      items: 'Failed Ready Pending',
      message: /^Pending: bucket logs: waiting\. Failed: tier COLD/,
    },
  },
  'an invalid spec keeps every child': {
    ...base,
    tenant: tenantWith({ buckets: undefined, bukets: [] }),
    phase: 'Failed',
    items: 'Ready Ready Ready',
    message: /^spec.bukets/,
  },
  'a removed entry loses its child': {
    ...base,
    tenant: tenantWith({ buckets: [] }),
    names: ALL.slice(1),
    phase: 'Pending',
    items: 'Ready Ready Pending',
  },
};

/** Objects as Metacontroller sends them, for hook version v1 or v2. */
export function hookMap(objects, version) {
  const map = {};
  for (const object of objects)
    (map[`${object.kind}.${object.apiVersion}`] ??= {})[
      version === 'v1' ? object.metadata.name : `ns/${object.metadata.name}`
    ] = object;
  return map;
}

export const byName = (children) =>
  children.toSorted((a, b) => `${a.kind} ${a.metadata.name}`.localeCompare(`${b.kind} ${b.metadata.name}`));
