// Stands in for a storage driver: each claim gets a folder as a local volume of its size, which grows when asked.
// Nothing holds a pod to that size.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { kubeFrom } from '../support/kubeconfig.ts';

const PROVISIONER = 'tenantry.dev/test-volumes';
const CLASSES = [
  {
    metadata: { name: 'expandable', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    allowVolumeExpansion: true,
  },
  { metadata: { name: 'fixed' } },
];
const ON_THIS_NODE = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['node'] }] };

const kube = await kubeFrom(process.env.KUBECONFIG);
const volumeOf = (claim) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name: `pvc-${claim.metadata.uid}` },
});

function provide(claim) {
  const { name, namespace, uid } = claim.metadata;
  const { accessModes, storageClassName, resources } = claim.spec;
  const path = join(process.env.NODE_DIR, 'volumes', uid);
  mkdirSync(path, { recursive: true });
  const spec = {
    accessModes,
    storageClassName,
    capacity: resources.requests,
    claimRef: { name, namespace, uid },
    local: { path },
    nodeAffinity: { required: { nodeSelectorTerms: [ON_THIS_NODE] } },
  };
  return kube.apply({ ...volumeOf(claim), spec });
}

async function grow(claim) {
  const capacity = claim.spec.resources.requests;
  await kube.patch(volumeOf(claim), { spec: { capacity } });
  await kube.patch({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...claim }, { status: { capacity } }, '/status');
}

async function serveClaims() {
  for (const claim of await kube.list('PersistentVolumeClaim')) {
    const { spec, status } = claim;
    if (!CLASSES.some(({ metadata }) => metadata.name === spec.storageClassName)) continue;
    if (!spec.volumeName) await provide(claim);
    else if (status.phase === 'Bound' && status.capacity.storage !== spec.resources.requests.storage) await grow(claim);
  }
}

for (const storageClass of CLASSES)
  await kube.request('POST', '/apis/storage.k8s.io/v1/storageclasses', { ...storageClass, provisioner: PROVISIONER });
for (;;) {
  await serveClaims().catch(console.error);
  await sleep(500);
}
