// From an ObjectBucketClaim, its StorageClass and its children to a Bucket, a ConfigMap and a status. Pure.
import { isDeepStrictEqual as equal } from 'node:util';
import {
  CLAIMED_LABEL,
  PROVISIONER,
  isClaimed,
  type Claim,
  type ClaimStatus,
  type StorageClass,
} from '../../schemas/claims/claim.ts';
import type { Bucket, BucketSpec } from '../../schemas/kinds/bucket/bucket.ts';
import { API_VERSION, isLeaving, MANAGED_BY_US, type KubeObject } from '../../schemas/resource.ts';
import { summarize, verdict, type Verdict } from '../../schemas/status.ts';
import type { Problem } from '../../schemas/validation/builders.ts';
import { shorten } from '../../schemas/validation/limits.ts';
import { formatPath } from '../../schemas/validation/validate.ts';
import { defined } from '../../schemas/values/json.ts';
import { failed, pending } from '../compose/verdicts.ts';
import { claimFieldFor, claimProblems, classProblems, nameFieldOf, namingOf, quotaOf } from './options.ts';
import { termsOfBucket, termsOfClass, type Terms } from './options.ts';

/** Where a bucket is, as its Secret has it. */
export interface Address {
  bucket: string;
  host: string;
  port: string;
  region: string;
}

export interface ObservedClaim {
  claim: Claim;
  /** Missing if it is gone. */
  storageClass?: StorageClass;
  /** The Bucket and the ConfigMap with the claim's name, whoever's they are. */
  bucket?: Bucket;
  configMap?: KubeObject;
  /** Missing until the Bucket has written its Secret. */
  address?: Address;
  hasClusterId: boolean;
}

export interface DesiredClaim {
  /** A child that is missing here is left as it is. */
  bucket?: Bucket;
  configMap?: KubeObject;
  /** What holds once the children are written. */
  status: ClaimStatus;
}

function childOf({ metadata: { name, namespace } }: Claim, apiVersion: string, kind: string): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace, labels: { ...MANAGED_BY_US, [CLAIMED_LABEL]: 'true' } } };
}

function bucketWith(claim: Claim, spec: BucketSpec): Bucket {
  return { ...childOf(claim, API_VERSION, 'Bucket'), spec } as Bucket;
}

export function bucketFor(claim: Claim, { storeRef, deletionPolicy: ofClass, rotation }: Terms): Bucket {
  const connectionSecret = defined({ name: claim.metadata.name, rotation });
  // An exact name stays its namespace's, since old keys with grants on that name would reach the next bucket to have it.
  const deletionPolicy = namingOf(claim).naming === 'Exact' ? 'Retain' : ofClass;
  return bucketWith(
    claim,
    defined({ ...namingOf(claim), storeRef, deletionPolicy, quota: quotaOf(claim), connectionSecret }),
  );
}

/** Its keys are those that Rook gives. */
function configMapFor(claim: Claim, { bucket, host, port, region }: Address): KubeObject {
  const data = {
    BUCKET_NAME: bucket,
    BUCKET_HOST: host,
    BUCKET_PORT: port,
    BUCKET_REGION: region,
    BUCKET_SUBREGION: '',
  };
  return { ...childOf(claim, 'v1', 'ConfigMap'), data };
}

const inWords = (problems: Problem[]): string =>
  shorten(problems.map(({ path, message }) => `${formatPath(path)}: ${message}`).join('; '));

/** A Bucket that cannot delete its bucket, because that holds objects, lets it stay. Otherwise no claim could find them again. */
function retaining({ claim, bucket }: ObservedClaim): Bucket | undefined {
  const isRefused = ['InUse', 'RiskNotAccepted'].includes(bucket?.status?.reason ?? '');
  if (!bucket || !isLeaving(bucket) || !isRefused || bucket.spec.deletionPolicy !== 'Delete') return undefined;
  return bucketWith(claim, { ...bucket.spec, deletionPolicy: 'Retain' });
}

function takenName({ claim, bucket, configMap }: ObservedClaim): Verdict | undefined {
  const holder = [bucket, configMap].find((child) => child && !isClaimed(child));
  const fix = 'delete that resource, or give the claim another name';
  return (
    holder && failed('ChildConflict', `${holder.kind} ${claim.metadata.name} exists and is not this claim's: ${fix}`)
  );
}

function renamed({ claim, bucket }: ObservedClaim): Verdict | undefined {
  const { name, naming = 'Suffixed' } = bucket?.spec ?? namingOf(claim);
  if (equal({ name, naming }, namingOf(claim))) return undefined;
  const message = `its Bucket was made for the name ${name}, which cannot change: restore the field, or delete the claim and make it again`;
  return failed('Immutable', inWords([{ path: nameFieldOf(claim), message }]));
}

/** The Bucket to have, or why the one that there is, if any, stays as it is. */
function wantedBucket(observed: ObservedClaim): Bucket | Verdict {
  const { claim, storageClass, bucket, hasClusterId } = observed;
  const title = `StorageClass ${claim.spec?.storageClassName}`;
  if (storageClass && storageClass.provisioner !== PROVISIONER)
    return failed(
      'Immutable',
      `spec.storageClassName: ${title} is another provisioner's: restore the field, or delete the claim and make it again`,
    );
  const ofClass = storageClass ? classProblems(storageClass) : [];
  if (ofClass.length > 0)
    return { ...failed('InvalidSpec', `${title}: ${inWords(ofClass)}`), cause: { fixBy: 'PlatformTeam' } };
  const terms = storageClass ? termsOfClass(storageClass) : bucket && termsOfBucket(bucket.spec);
  if (!terms) return pending('WaitingForClass', `${title} does not exist: create it, or correct spec.storageClassName`);
  const problems = claimProblems(claim, terms.allowsBucketName);
  if (problems.length > 0) return failed('InvalidSpec', inWords(problems));
  if (!bucket && !hasClusterId)
    return failed(
      'NoClusterId',
      'the worker has no cluster id, so a claim that is made again would not find its data: set clusterId',
    );
  return renamed(observed) ?? bucketFor(claim, terms);
}

function inClaimsWords(claim: Claim, { phase, reason, message, cause }: Verdict): Verdict {
  const field = claimFieldFor(claim, cause?.path);
  if (reason === 'NotShared' && cause?.path === 'spec.naming')
    return {
      ...failed(reason, "spec.bucketName: the store's sharing.allow does not have naming: ask the platform team"),
      cause: { fixBy: 'PlatformTeam' },
    };
  const about = `${field ? `${formatPath(field)}: ` : ''}Bucket ${claim.metadata.name}`;
  return {
    phase,
    reason,
    message: `${about}: ${message}`,
    cause: cause && defined({ ...cause, path: field && formatPath(field) }),
  };
}

/** The state of the Bucket, as that of its claim. */
function verdictOn({ claim, bucket, address }: ObservedClaim, wanted?: Bucket): Verdict {
  const { phase, reason = '', message = '', cause, observedGeneration } = bucket?.status ?? {};
  const isSeen = observedGeneration === bucket?.metadata.generation && (!wanted || equal(wanted.spec, bucket?.spec));
  if (!bucket || !phase || !isSeen || (phase === 'Ready' && !wanted))
    return pending('Progressing', 'waiting for its Bucket');
  if (phase === 'Ready')
    return address
      ? verdict('Ready', 'Reconciled', `bucket ${address.bucket} and its key work`)
      : pending('Progressing', 'waiting for its Secret');
  return inClaimsWords(claim, { phase, reason, message, cause });
}

export function statusOf(
  { claim, bucket }: Pick<ObservedClaim, 'claim' | 'bucket'>,
  state: Verdict,
  now: Date,
): ClaimStatus {
  const { phase, ...summary } = summarize(state, [], claim.status?.conditions, claim.metadata.generation ?? 0, now);
  const isOurs = bucket && isClaimed(bucket) && bucket.status?.bucketId !== undefined;
  return defined({
    ...summary,
    phase: phase === 'Ready' ? 'Bound' : phase,
    bucketName: isOurs ? bucket.status?.bucketName : undefined,
  });
}

export function composeClaim(observed: ObservedClaim, now: Date): DesiredClaim {
  const { claim, bucket, address } = observed;
  const withStatus = (state: Verdict, children?: Omit<DesiredClaim, 'status'>): DesiredClaim => ({
    ...children,
    status: statusOf(observed, state, now),
  });
  if (bucket && isClaimed(bucket) && (isLeaving(bucket) || isLeaving(claim))) {
    const retained = retaining(observed);
    return withStatus(verdictOn(observed, retained), { bucket: retained });
  }
  const conflict = takenName(observed);
  if (conflict) return withStatus(conflict);
  const wanted = wantedBucket(observed);
  // Apps keep the address of a Bucket that goes on working, whatever is wrong with an edit.
  const configMap = address && configMapFor(claim, address);
  return 'phase' in wanted
    ? withStatus(wanted, { configMap })
    : withStatus(verdictOn(observed, wanted), { bucket: wanted, configMap });
}
