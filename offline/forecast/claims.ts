// The claims of a plan's revisions, as the Buckets that the worker would have for them.
import { PROVISIONER, type Claim, type StorageClass } from '../../schemas/claims/claim.ts';
import { keyOf } from '../../schemas/resource.ts';
import { claimedBuckets } from '../manifests/claims.ts';
import { warnOf, type Manifest, type Manifests } from '../manifests/manifests.ts';

export interface LiveClaims {
  classes: StorageClass[];
  claims: Claim[];
}

const classNameOf = (claim: Claim): string | undefined => claim.spec?.storageClassName;
const keysOf = (claims: Manifest[]): Set<string> => new Set(claims.map(({ object }) => keyOf(object)));

export const mentionsClaims = ({ claims, classes }: Manifests): boolean =>
  claims.length > 0 || classes.some(({ object }) => (object as StorageClass).provisioner === PROVISIONER);

/** Only the cluster knows that another provisioner has bound a claim. */
function withLiveFinalizers(manifest: Manifest, live: Map<string, Claim>): Manifest {
  const { object } = manifest;
  const { finalizers } = live.get(keyOf(object))?.metadata ?? object.metadata;
  return { ...manifest, object: { ...object, metadata: { ...object.metadata, finalizers } } };
}

/** A claim whose class is unknown is named, and left out of both revisions. */
export function withClaimsAsBuckets(
  files: Manifests,
  old: Manifests | undefined,
  live?: LiveClaims,
): [Manifests, Manifests | undefined] {
  const declared = [...(old?.classes ?? []), ...files.classes].map(({ object }) => object);
  const classes = [...(live?.classes ?? []), ...declared];
  const liveClaims = new Map(live?.claims.map((claim) => [keyOf(claim), claim]));
  const unknown = files.claims.filter(
    ({ object }) => !classes.some(({ metadata }) => metadata.name === classNameOf(object as Claim)),
  );
  const message = `no such StorageClass is in the files${live ? ' or the cluster' : ''}, so this claim is not planned`;
  warnOf(unknown.map((claim) => claim.locate({ path: ['spec', 'storageClassName'], message })));

  const [unplanned, inFiles] = [keysOf(unknown), keysOf([...files.claims, ...(old?.claims ?? [])])];
  const bucketsOf = (revision: Manifests, claims: Manifest[]): ReturnType<typeof claimedBuckets> => {
    const planned = claims.filter(({ object }) => !unplanned.has(keyOf(object)));
    return claimedBuckets(
      { ...revision, claims: planned.map((claim) => withLiveFinalizers(claim, liveClaims)) },
      classes,
    );
  };
  const adding = (revision: Manifests, buckets: Manifest[], errors: string[] = []): Manifests => ({
    ...revision,
    resources: [...revision.resources, ...buckets],
    errors: [...revision.errors, ...errors],
    claims: [],
    classes: [],
  });
  // A class in the files also changes the claims that are declared elsewhere.
  const following = [...liveClaims.values()]
    .filter(
      (claim) =>
        !inFiles.has(keyOf(claim)) && files.classes.some(({ object }) => object.metadata.name === classNameOf(claim)),
    )
    .map((object): Manifest => ({
      object,
      locate: (problem) => `${object.kind} ${keyOf(object)}: ${problem.message}`,
    }));
  const { buckets, errors } = bucketsOf(files, files.claims);
  // The mistakes of an earlier revision must not keep their own correction from being planned.
  return [
    adding(files, [...buckets, ...bucketsOf(files, following).buckets], errors),
    old && adding(old, bucketsOf(old, old.claims).buckets),
  ];
}
