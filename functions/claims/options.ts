// What a claim and its StorageClass ask for, as the fields of a Bucket, and what is wrong with them.
import type { Claim, StorageClass } from '../../schemas/claims/claim.ts';
import { bucketName, LONGEST_SUFFIXED_NAME, type BucketSpec } from '../../schemas/kinds/bucket/bucket.ts';
import { byteSize } from '../../schemas/kinds/bucket/quota.ts';
import { sharedStoreRef } from '../../schemas/fields.ts';
import { Rotation } from '../../schemas/keys/keys.ts';
import type { Path, Problem } from '../../schemas/validation/builders.ts';
import { likelyMeant } from '../../schemas/validation/explain.ts';
import { validate } from '../../schemas/validation/validate.ts';
import { defined, isObject } from '../../schemas/values/json.ts';
import { parseBytes } from '../../schemas/values/quantity.ts';

/** What a StorageClass decides for each of its claims. */
export interface Terms extends Pick<BucketSpec, 'storeRef' | 'deletionPolicy'> {
  allowsBucketName: boolean;
  rotation?: Rotation;
}

const SPEC_FIELDS = ['storageClassName', 'bucketName', 'generateBucketName', 'additionalConfig', 'objectBucketName'];
const OPTIONS = ['maxSize', 'maxObjects'];
const PARAMETERS = ['storeName', 'storeNamespace', 'allowBucketName', 'rotateEvery'];
/** Rook's names for what we have too. */
const OURS_FOR: Record<string, string> = {
  bucketMaxSize: 'maxSize',
  bucketMaxObjects: 'maxObjects',
  objectStoreName: 'storeName',
  objectStoreNamespace: 'storeNamespace',
};
const CONFIG = ['spec', 'additionalConfig'];

function unknownAmong(given: object, known: string[], path: Path, what: string): Problem[] {
  return Object.keys(given)
    .filter((name) => !known.includes(name))
    .map((name) => {
      const meant = Object.hasOwn(OURS_FOR, name) ? OURS_FOR[name] : likelyMeant(name, known);
      const fix = meant ? `use ${meant}` : `remove it. It has ${known.join(', ')}`;
      return { path: [...path, name], message: `Tenantry has no such ${what}: ${fix}`, isUnknownField: true };
    });
}

const at = (path: Path, problems: Problem[]): Problem[] => problems.map(({ message }) => ({ path, message }));

export function classProblems({ parameters = {}, reclaimPolicy }: StorageClass): Problem[] {
  if (!isObject(parameters))
    return [{ path: ['parameters'], message: 'write a map, with storeName and storeNamespace' }];
  const { allowBucketName = 'false', rotateEvery: every } = parameters;
  const ofStore = (parameter: string, field: 'name' | 'namespace'): Problem[] =>
    parameters[parameter] === undefined
      ? [{ path: ['parameters', parameter], message: `is required: add the ${field} of the Tenant or ObjectStore` }]
      : at(['parameters', parameter], validate(sharedStoreRef.properties[field], parameters[parameter]));
  return [
    ...unknownAmong(parameters, PARAMETERS, ['parameters'], 'parameter'),
    ...(['Retain', 'Delete'].includes(reclaimPolicy ?? 'Delete')
      ? []
      : [{ path: ['reclaimPolicy'], message: 'write Retain or Delete' }]),
    ...ofStore('storeName', 'name'),
    ...ofStore('storeNamespace', 'namespace'),
    ...(['true', 'false'].includes(allowBucketName)
      ? []
      : [{ path: ['parameters', 'allowBucketName'], message: 'write "true" or "false", in quotes' }]),
    ...(every === undefined ? [] : at(['parameters', 'rotateEvery'], validate(Rotation, { every }).slice(0, 1))),
  ];
}

/** For a class with no problems. Kubernetes makes Delete the default. */
export function termsOfClass({ parameters = {}, reclaimPolicy }: StorageClass): Terms {
  const { storeName: name = '', storeNamespace: namespace, allowBucketName, rotateEvery: every } = parameters;
  return {
    storeRef: { name, namespace },
    deletionPolicy: reclaimPolicy === 'Retain' ? 'Retain' : 'Delete',
    allowsBucketName: allowBucketName === 'true',
    rotation: every === undefined ? undefined : { every },
  };
}

/** The terms that a Bucket was made under, for a claim whose class is gone. */
export function termsOfBucket({ storeRef, deletionPolicy, naming, connectionSecret }: BucketSpec): Terms {
  return { storeRef, deletionPolicy, allowsBucketName: naming === 'Exact', rotation: connectionSecret?.rotation };
}

/** A stored format, since a Bucket's name cannot change. Rook takes a prefix of any length, and one that ends in a dash. */
function stemOf(prefix: string): string {
  const stem = prefix.slice(0, LONGEST_SUFFIXED_NAME).replace(/[-.]+$/, '');
  return stem.length < 3 || stem === 'minio' || stem === 'rustfs' ? `${stem}-bucket` : stem;
}

/** As in Rook, `bucketName` wins where a claim has both. */
export function namingOf({ spec = {} }: Claim): Required<Pick<BucketSpec, 'name' | 'naming'>> {
  return spec.bucketName
    ? { name: spec.bucketName, naming: 'Exact' }
    : { name: stemOf(String(spec.generateBucketName ?? '')), naming: 'Suffixed' };
}

export const nameFieldOf = (claim: Claim): Path => [
  'spec',
  namingOf(claim).naming === 'Exact' ? 'bucketName' : 'generateBucketName',
];

/** Rook reads it as a Kubernetes quantity, so `10k` is a count too. */
const countIn = (value: unknown): number =>
  typeof value === 'number' || (typeof value === 'string' && !/b$/i.test(value)) ? parseBytes(value) : NaN;

function optionsOf({ spec }: Claim): Record<string, unknown> {
  return isObject(spec?.additionalConfig) ? spec.additionalConfig : {};
}

export function quotaOf(claim: Claim): BucketSpec['quota'] {
  const { maxSize, maxObjects } = optionsOf(claim);
  const quota = defined({
    size: maxSize as string | undefined,
    objects: maxObjects === undefined ? undefined : countIn(maxObjects),
  });
  return Object.keys(quota).length > 0 ? quota : undefined;
}

function nameProblems(claim: Claim, allowsBucketName: boolean): Problem[] {
  const [{ spec = {} }, { name, naming }, path] = [claim, namingOf(claim), nameFieldOf(claim)];
  if (!spec.bucketName && !spec.generateBucketName)
    return [{ path, message: 'is required: add what the name of the new bucket is to begin with' }];
  if (typeof (spec.bucketName || spec.generateBucketName) !== 'string')
    return [{ path, message: 'write it as text, in quotes' }];
  const message = `StorageClass ${spec.storageClassName} does not set allowBucketName: use generateBucketName in its place, or ask the platform team`;
  if (naming === 'Exact' && !allowsBucketName) return [{ path, message }];
  return at(path, validate(bucketName, name));
}

export function claimProblems(claim: Claim, allowsBucketName: boolean): Problem[] {
  const [{ spec = {} }, { size, objects = 1 } = {}] = [claim, quotaOf(claim)];
  const isCount = Number.isSafeInteger(objects) && objects > 0;
  return [
    ...unknownAmong(spec, SPEC_FIELDS, ['spec'], 'field'),
    ...nameProblems(claim, allowsBucketName),
    ...(isObject(spec.additionalConfig ?? {}) ? [] : [{ path: CONFIG, message: 'write a map, such as maxSize: 10Gi' }]),
    ...unknownAmong(optionsOf(claim), OPTIONS, CONFIG, 'option'),
    ...(size === undefined ? [] : at([...CONFIG, 'maxSize'], validate(byteSize, size))),
    ...(isCount
      ? []
      : [{ path: [...CONFIG, 'maxObjects'], message: 'write a whole number above zero, such as "1000"' }]),
  ];
}

/** The claim's field that a field of its Bucket comes from. */
export function claimFieldFor(claim: Claim, bucketField: string | undefined): Path | undefined {
  if (bucketField === 'spec.quota.objects') return [...CONFIG, 'maxObjects'];
  if (bucketField === 'spec.quota') return [...CONFIG, 'maxSize'];
  return bucketField === 'spec.naming' || bucketField === 'spec.name' ? nameFieldOf(claim) : undefined;
}
