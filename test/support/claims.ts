import { readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import { tenantry } from './processes.ts';
import { ref } from './programs/kube.ts';
import { ONLY_EVENTS, startWorld } from './world.ts';

export const claim = (namespace, name, spec) => ({ ...ref('ObjectBucketClaim', namespace, name), spec });

export function storageClass(name, storeNamespace, { reclaimPolicy, ...parameters } = {}) {
  const fields = { provisioner: 'tenantry.dev/bucket', reclaimPolicy };
  return {
    ...ref('StorageClass', undefined, name),
    ...fields,
    parameters: { storeName: 'prod', storeNamespace, ...parameters },
  };
}

/** With our CRD, or with the one in ROOK_CRDS, which is Rook's deploy/examples/crds.yaml. */
export async function startClaimsWorld(options) {
  const world = await startWorld({ values: { objectBucketClaims: { enabled: true } }, env: false, ...options });
  const { ROOK_CRDS } = process.env;
  const crds = ROOK_CRDS
    ? readFileSync(ROOK_CRDS, 'utf8')
    : (await tenantry(['crds', '--object-bucket-claims'])).stdout;
  await world.kube.installCrds(loadAll(crds).filter((crd) => crd?.spec.names.kind === 'ObjectBucketClaim'));
  await world.useWorker({ ...ONLY_EVENTS, OBJECT_BUCKET_CLAIMS: 'true', CLUSTER_ID: 'prod', TAKEOVER_AFTER: '2s' });
  return world;
}
