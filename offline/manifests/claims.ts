// The Buckets that the claims in some files stand for.
import { bucketFor } from '../../functions/claims/compose-claim.ts';
import { claimFieldFor, claimProblems, classProblems, termsOfClass } from '../../functions/claims/options.ts';
import { isOurClaim, PROVISIONER, type Claim, type StorageClass } from '../../schemas/claims/claim.ts';
import type { Problem } from '../../schemas/validation/builders.ts';
import { formatPath } from '../../schemas/validation/validate.ts';
import { isObject } from '../../schemas/values/json.ts';
import type { Manifest, Manifests } from './manifests.ts';

export interface ClaimedBuckets {
  /** Each locates a problem in its claim. */
  buckets: Manifest[];
  /** How many claims and classes were checked. */
  checked: number;
  errors: string[];
  /** About claims whose class is not known, and so may be another provisioner's. */
  warnings: string[];
}

function shapeProblems({ metadata, spec }: Claim): Problem[] {
  const missing = (...path: string[]): Problem[] => [{ path, message: 'is required, as text: add it' }];
  if (typeof metadata.name !== 'string' || !metadata.name) return missing('metadata', 'name');
  if (!Array.isArray(metadata.finalizers ?? [])) return [{ path: ['metadata', 'finalizers'], message: 'write a list' }];
  return isObject(spec) && typeof spec.storageClassName === 'string' ? [] : missing('spec', 'storageClassName');
}

function asBucket(manifest: Manifest, storageClass: StorageClass): Manifest {
  const claim = manifest.object as Claim;
  const pathIn = ({ path }: Problem): Problem['path'] => claimFieldFor(claim, formatPath(path)) ?? ['metadata', 'name'];
  return {
    object: bucketFor(claim, termsOfClass(storageClass)),
    locate: (problem) => manifest.locate({ ...problem, path: pathIn(problem) }),
  };
}

/** `known`: the classes of a cluster, or of another revision. Those in the files take their place. */
export function claimedBuckets({ claims, classes }: Manifests, known: StorageClass[] = []): ClaimedBuckets {
  const found: ClaimedBuckets = { buckets: [], checked: 0, errors: [], warnings: [] };
  const byName = new Map<unknown, StorageClass>(
    [...known, ...classes.map(({ object }) => object)].map((one) => [one.metadata.name, one]),
  );
  for (const manifest of classes.filter(({ object }) => (object as StorageClass).provisioner === PROVISIONER)) {
    found.errors.push(...classProblems(manifest.object).map((problem) => manifest.locate(problem)));
    found.checked++;
  }
  for (const manifest of classes) {
    const { provisioner } = manifest.object as StorageClass;
    if (provisioner !== PROVISIONER && /tenantry/i.test(String(provisioner)))
      found.errors.push(manifest.locate({ path: ['provisioner'], message: `write ${PROVISIONER}` }));
  }
  for (const manifest of claims) {
    const claim = manifest.object as Claim;
    const [storageClass, misshapen] = [byName.get(claim.spec?.storageClassName), shapeProblems(claim)];
    if (misshapen.length === 0 && storageClass && !isOurClaim(claim, storageClass)) continue;
    found.checked++;
    const allowsBucketName = !storageClass || termsOfClass(storageClass).allowsBucketName;
    const problems = misshapen.length > 0 ? misshapen : claimProblems(claim, allowsBucketName);
    const lines = problems.map((problem) => manifest.locate(problem));
    if (storageClass ?? misshapen.length > 0) found.errors.push(...lines);
    else
      found.warnings.push(
        ...lines.map((line) => `${line}, if StorageClass ${claim.spec?.storageClassName} is Tenantry's`),
      );
    if (storageClass && problems.length === 0 && classProblems(storageClass).length === 0)
      found.buckets.push(asBucket(manifest, storageClass));
  }
  return found;
}
