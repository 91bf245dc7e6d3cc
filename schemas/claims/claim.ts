// The ObjectBucketClaim of objectbucket.io, as Rook and NooBaa have it, and the StorageClass that makes one ours.
import { GROUP, type KubeObject } from '../resource.ts';
import type { Summary } from '../status.ts';
import { NO_SUBSTITUTION } from '../validation/substitution.ts';

const [CLAIM_GROUP, CLAIM_VERSION] = ['objectbucket.io', 'v1alpha1'];

export const CLAIMS = {
  apiVersion: `${CLAIM_GROUP}/${CLAIM_VERSION}`,
  kind: 'ObjectBucketClaim',
  plural: 'objectbucketclaims',
};
export const STORAGE_CLASSES = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', plural: 'storageclasses' };

export const PROVISIONER = `${GROUP}/bucket`;
/** On each claim that we have taken up. */
export const CLAIM_FINALIZER = `${GROUP}/claim`;
/** Rook and NooBaa put this on each claim that they have taken up. */
const OTHERS_FINALIZER = `${CLAIM_GROUP}/finalizer`;
/** `"true"` on a claim's Bucket and ConfigMap, which have the claim's name. */
export const CLAIMED_LABEL = `${GROUP}/claimed`;

export interface ClaimSpec {
  storageClassName?: string;
  bucketName?: string;
  generateBucketName?: string;
  additionalConfig?: Record<string, unknown> | null;
}

export interface ClaimStatus extends Omit<Summary, 'phase'> {
  phase: 'Pending' | 'Bound' | 'Failed';
  bucketName?: string;
}

export interface Claim extends KubeObject {
  spec?: ClaimSpec;
  status?: Partial<ClaimStatus>;
}

export interface StorageClass extends KubeObject {
  provisioner?: string;
  reclaimPolicy?: string;
  parameters?: Record<string, string>;
}

export const isClaimed = ({ metadata }: KubeObject): boolean => metadata.labels?.[CLAIMED_LABEL] === 'true';

export const isTakenUp = ({ metadata }: Claim): boolean => metadata.finalizers?.includes(CLAIM_FINALIZER) ?? false;

/** A claim that Rook or NooBaa has bound stays theirs, even if its StorageClass has since been made again as ours. */
export function isOurClaim(claim: Claim, storageClass: StorageClass | undefined): boolean {
  if (claim.metadata.finalizers?.includes(OTHERS_FINALIZER)) return false;
  return isTakenUp(claim) || storageClass?.provisioner === PROVISIONER;
}

/** For a cluster without Rook or NooBaa. It has the fields of their CRDs, so that theirs can replace it. */
export function claimCrd(): KubeObject {
  const { kind, plural } = CLAIMS;
  const text = (description: string): object => ({ type: 'string', description });
  const open = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const properties = {
    storageClassName: text(`A StorageClass whose provisioner is ${PROVISIONER}.`),
    generateBucketName: text("What the bucket's name begins with."),
    bucketName: text("The bucket's whole name, where the class allows that."),
    additionalConfig: { ...open, nullable: true, description: 'The quotas maxSize and maxObjects.' },
    objectBucketName: text('Written by other provisioners, and not used.'),
  };
  const columns = {
    Class: '.spec.storageClassName',
    Bucket: '.status.bucketName',
    Phase: '.status.phase',
    Reason: '.status.reason',
  };
  const version = {
    name: CLAIM_VERSION,
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: [
      ...Object.entries(columns).map(([name, jsonPath]) => ({ name, type: 'string', jsonPath })),
      { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    ],
    schema: { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties }, status: open } } },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${CLAIM_GROUP}`, annotations: NO_SUBSTITUTION },
    spec: {
      group: CLAIM_GROUP,
      scope: 'Namespaced',
      names: { kind, plural, singular: kind.toLowerCase(), shortNames: ['obc', 'obcs'] },
      versions: [version],
    },
  };
}
