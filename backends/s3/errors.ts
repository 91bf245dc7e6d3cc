import type { ErrorRule } from '../../failures/server-errors.ts';

/** The Host header is signed, and a bare `proxy_pass` replaces it. */
export const KEEP_HOST = 'pass the Host header on unchanged, with its port (nginx: proxy_set_header Host $http_host)';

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
  { codes: ['InvalidAccessKeyId'], means: ['permanent', 'InvalidCredentials'] },
  {
    codes: ['SignatureDoesNotMatch'],
    means: ['permanent', 'InvalidCredentials'],
    advice: `the server does not accept the root key's signature: correct the Secret in credsSecret, or have any proxy ${KEEP_HOST}`,
    adviceBehindProxy: `have it ${KEEP_HOST}. If it does, the secret key in credsSecret is wrong`,
  },
  { codes: ['AccessDenied'], means: ['permanent', 'AccessDenied'] },
  { codes: ['BucketNotEmpty'], means: ['permanent', 'InUse'] },
  { codes: ['NotImplemented'], means: ['permanent', 'Unsupported'] },
];
