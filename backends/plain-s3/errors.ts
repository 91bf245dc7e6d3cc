import type { Failure } from '../../failures/failure.ts';
import type { ErrorRule } from '../../failures/server-errors.ts';
import { ONLY_A_LISTING } from '../http/api-client.ts';
import { S3_ERRORS } from '../s3/errors.ts';
import { unless } from '../../failures/overlook.ts';

/** Of the S3 API and the IAM API, as AWS defines them. */
export const PLAIN_ERRORS: ErrorRule[] = [
  {
    codes: ['AuthorizationHeaderMalformed', 'SignatureDoesNotMatch', 'InvalidRegion', 'InvalidRegionName'],
    message: /region|scope/i,
    means: ['permanent', 'WrongRegion'],
    advice: "the server expects another region: set the store's region to that one, and the endpoint to match",
  },
  {
    codes: ['InvalidLocationConstraint', 'IllegalLocationConstraintException'],
    means: ['permanent', 'WrongRegion'],
    advice: "the store's region is not that of its endpoint: correct one of the two",
  },
  {
    codes: ['PermanentRedirect'],
    means: ['permanent', 'WrongRegion'],
    advice: "the bucket is in another region than the store's: declare it on a store with that region and endpoint",
  },
  {
    codes: ['TemporaryRedirect', 'ConcurrentModification', 'EntityTemporarilyUnmodifiable'],
    means: ['transient', 'Progressing'],
  },
  { codes: ['Throttling', 'ThrottlingException', 'RequestLimitExceeded'], means: ['transient', 'ServerUnavailable'] },
  {
    codes: ['TooManyBuckets', 'LimitExceeded'],
    means: ['permanent', 'LimitExceeded'],
    advice: 'the account is at one of its quotas: have it raised, or delete what is not needed',
  },
  { codes: ['NotImplemented'], message: /\bKMS\b/, means: ['permanent', 'NoKms'] },
  {
    codes: ['XNotImplemented', 'MethodNotAllowed', 'InvalidAction', 'UnsupportedOperation'],
    means: ['permanent', 'Unsupported'],
  },
  { codes: ['AccessDenied'], message: /invalid signature|no such key/i, means: ['permanent', 'InvalidCredentials'] },
  { codes: ['InvalidClientTokenId'], means: ['permanent', 'InvalidCredentials'] },
  { codes: ['EntityAlreadyExists'], means: ['stale', 'Progressing'] },
  { codes: ['NoSuchEntity'], means: ['transient', 'Progressing'] },
  { codes: ['DeleteConflict'], means: ['permanent', 'InUse'] },
  {
    codes: ['InvalidStorageClass'],
    means: ['permanent', 'Rejected'],
    advice: 'the server has no such storage class: correct storageClass',
  },
  {
    codes: ['AccessDenied'],
    operation: /^iam /,
    means: ['permanent', 'AccessDenied'],
    advice:
      'the key in credsSecret may not make this call, or the server takes no IAM writes: allow both, as in docs/guides/any-s3.md',
  },
  {
    codes: ['AccessDenied'],
    means: ['permanent', 'AccessDenied'],
    advice: 'the key in credsSecret may not make this call: give it the policy in docs/guides/any-s3.md',
  },
  ...S3_ERRORS,
];

/**
 * Whether the server does not implement the call. Some take a request that they do not know for one to list the bucket.
 * A 501 counts only with an S3 error, since a gateway's page says nothing of the server.
 */
export const isLacking = ({ reason, details }: Failure): boolean =>
  reason === 'Unsupported' ||
  details.code === ONLY_A_LISTING ||
  (details.httpStatus === 501 && details.code !== undefined);

export const unlessLacking = <T>(call: Promise<T>): Promise<T | undefined> => call.catch(unless(isLacking));
