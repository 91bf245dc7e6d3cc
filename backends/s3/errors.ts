import type { ErrorRule } from '../../failures/server-errors.ts';

/** Those that S3 itself defines. */
export const S3_ERRORS: ErrorRule[] = [
  {
    codes: ['BucketAlreadyOwnedByYou', 'BucketAlreadyExists', 'PreconditionFailed', 'ConditionalRequestConflict'],
    means: ['stale', 'Progressing'],
  },
  { codes: ['NoSuchBucket', 'OperationAborted'], means: ['transient', 'Progressing'] },
  { codes: ['SlowDown', 'RequestTimeout'], means: ['transient', 'ServerUnavailable'] },
  { codes: ['RequestTimeTooSkewed'], means: ['transient', 'ClockSkew'] },
  { codes: ['InvalidStorageClass'], means: ['transient', 'WaitingForTier'] },
  { codes: ['InvalidAccessKeyId', 'SignatureDoesNotMatch'], means: ['permanent', 'InvalidCredentials'] },
  { codes: ['AccessDenied'], means: ['permanent', 'AccessDenied'] },
  { codes: ['BucketNotEmpty'], means: ['permanent', 'InUse'] },
  { codes: ['NotImplemented'], means: ['permanent', 'Unsupported'] },
];
