// Stands in for a storage driver: each claim gets a folder as a local volume of its size, which grows when asked.
// Only the class `sized` holds a pod to that size.
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { kubeFrom } from '../support/kubeconfig.ts';
import { parseBytes } from '../../../schemas/values/quantity.ts';

const PROVISIONER = 'tenantry.dev/test-volumes';
const CLASSES = [
  {
    metadata: { name: 'expandable', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    allowVolumeExpansion: true,
  },
  { metadata: { name: 'fixed' } },
  { metadata: { name: 'sized' }, allowVolumeExpansion: true },
];
const ON_THIS_NODE = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['node'] }] };

const kube = await kubeFrom(process.env.KUBECONFIG);
const volumeOf = (claim) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name: `pvc-${claim.metadata.uid}` },
});

const folderOf = ({ metadata }) => join(process.env.NODE_DIR, 'volumes', metadata.uid);

/** A file system of its own, in memory, for a server that goes by how full its disks are. */
function limitSize(claim, more = '') {
  const { storageClassName, resources } = claim.spec;
  const options = `${more}size=${parseBytes(resources.requests.storage)}`;
  if (storageClassName === 'sized') execFileSync('mount', ['-t', 'tmpfs', '-o', options, 'tmpfs', folderOf(claim)]);
}

function provide(claim) {
  const { name, namespace, uid } = claim.metadata;
  const { accessModes, storageClassName, resources } = claim.spec;
  const path = folderOf(claim);
  // A claim is seen again until it is bound.
  if (mkdirSync(path, { recursive: true })) limitSize(claim);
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
  limitSize(claim, 'remount,');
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
