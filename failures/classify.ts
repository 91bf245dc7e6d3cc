import type { Reason } from '../schemas/reasons.ts';
import { Failure, transient, type Severity } from './failure.ts';

type Class = [Severity, Reason];

/** An error in a server's own format. A proxy's page is never one. */
export interface ServerError {
  code: string;
  message: string;
}

export interface FailedReply {
  status: number;
  retryAfter?: string;
  error?: ServerError;
}

const CODES_BY_CLASS: [Class, string[]][] = [
  [
    ['stale', 'Progressing'],
    ['BucketAlreadyOwnedByYou', 'BucketAlreadyExists', 'PreconditionFailed', 'ConditionalRequestConflict'],
  ],
  [
    ['stale', 'Progressing'],
    ['TierNameAlreadyExist', 'TierNotFound', 'XMinioAdminTierAlreadyExists', 'XMinioAdminTierNotFound'],
  ],
  [
    ['transient', 'Progressing'],
    ['NoSuchBucket', 'XMinioAdminNoSuchUser', 'OperationAborted'],
  ],
  [
    ['transient', 'ServerUnavailable'],
    ['XMinioServerNotInitialized', 'SlowDown', 'RequestTimeout'],
  ],
  [
    ['transient', 'RemoteUnreachable'],
    ['XMinioBackendDown', 'TierConnectError'],
  ],
  [['transient', 'ClockSkew'], ['RequestTimeTooSkewed']],
  [['transient', 'WaitingForTier'], ['InvalidStorageClass']],
  [['transient', 'WaitingForPolicy'], ['XMinioAdminNoSuchPolicy']],
  [
    ['permanent', 'InvalidCredentials'],
    ['InvalidAccessKeyId', 'SignatureDoesNotMatch'],
  ],
  [['permanent', 'AccessDenied'], ['AccessDenied']],
  [
    ['permanent', 'RemoteNotEmpty'],
    ['TierNameBackendInUse!', 'XMinioAdminTierBackendInUse'],
  ],
  [
    ['permanent', 'InUse'],
    ['TierNameBackendInUse', 'XMinioAdminTierBackendNotEmpty', 'BucketNotEmpty', 'XMinioIAMPolicyInUse'],
  ],
  [
    ['permanent', 'RemoteRejected'],
    ['TierMissingCredentials', 'XRustFSAdminTierInvalidCredentials', 'XMinioAdminTierMissingCredentials'],
  ],
  [
    ['permanent', 'RemoteRejected'],
    ['XMinioAdminTierInsufficientPermissions', 'XMinioAdminTierInvalidCredentials', 'XMinioAdminTierBucketNotFound'],
  ],
  [['permanent', 'Rejected'], ['TierNameNotUppercase']],
  [['permanent', 'Unsupported'], ['NotImplemented']],
];
const KNOWN_CODES = new Map(
  CODES_BY_CLASS.flatMap(([found, codes]) => codes.map((code): [string, Class] => [code, found])),
);

/** Codes that stand for several causes, which only the message tells apart. */
const CAUSES: [code: RegExp, message: RegExp, Class][] = [
  // RustFS lists the remote to see whether it is empty, and cannot parse the listing when it is not.
  [/^TierAddFailed$/, /missing field `prefix`/, ['permanent', 'RemoteNotEmpty']],
  [/^TierRemoveFailed$/, /missing field `prefix`/, ['permanent', 'InUse']],
  [/^Tier\w+Failed$/, /being replaced|mutation/i, ['stale', 'Progressing']],
  [/^(InternalError|InvalidRequest)$/, /KMS (service not initialized|is not configured)/, ['permanent', 'NoKms']],
  [/^InternalError$/, /^policy in use/, ['permanent', 'InUse']],
  [/^InternalError$/, /^policy does not exist/, ['transient', 'WaitingForPolicy']],
  [/^InvalidArgument$/, /^invalid tier/, ['transient', 'WaitingForTier']],

  [/^Tier\w+Failed$/, /connect|timed? ?out|dispatch|dns|unavailable/i, ['transient', 'RemoteUnreachable']],
  [
    /^Tier\w+Failed$/,
    /perm err|credential|access.?denied|signature|bucket not found/i,
    ['permanent', 'RemoteRejected'],
  ],
  [/^Tier\w+Failed$/, /check tier configuration|unsupported/i, ['permanent', 'Rejected']],
  [/^NotImplemented$/, /\bKMS\b/, ['permanent', 'NoKms']],
  [/^AccessDenied$/, /invalid bearer token/i, ['permanent', 'InvalidCredentials']],
  [/^InvalidRequest$/, /date is too old/i, ['transient', 'ClockSkew']],
];

const ADVICE: Partial<Record<Reason, string>> = {
  InvalidCredentials: 'the server does not accept the root key or token: correct the Secret in credsSecret',
  ClockSkew: "this machine's clock and the server's are too far apart: synchronise them",
  RemoteNotEmpty: 'the remote prefix already holds data: choose an empty prefix, or set adopt: true to use it anyway',
  RemoteRejected: "the remote refuses the key, or has no such bucket: check the tier's Secret and bucket",
  RemoteUnreachable: "the server cannot reach the tier's remote",
  NoKms: 'the server has no KMS: configure one, or remove encryption',
  InUse: 'it is still in use',
};

const LONGEST_RETRY_AFTER_MS = 600_000;

function isTransientStatus(status: number): boolean {
  return status >= 500 || status === 408 || status === 425 || status === 429;
}

function parseRetryAfter(header: string | undefined): number | undefined {
  const ms = /^\d+$/.test(header ?? '') ? Number(header) * 1000 : Date.parse(header ?? '') - Date.now();
  return Number.isNaN(ms) ? undefined : Math.min(Math.max(ms, 1000), LONGEST_RETRY_AFTER_MS);
}

function classOf({ status, error }: FailedReply): Class {
  const byCode =
    error &&
    (CAUSES.find(([code, cause]) => code.test(error.code) && cause.test(error.message))?.[2] ??
      KNOWN_CODES.get(error.code));
  if (byCode) return byCode;
  if (isTransientStatus(status)) return ['transient', 'ServerUnavailable'];
  return ['permanent', error ? 'Rejected' : 'UnexpectedReply'];
}

export function storageFailure(operation: string, reply: FailedReply): Failure {
  const { status, error } = reply;
  const [severity, reason] = classOf(reply);
  const redirect =
    status >= 300 && status < 400 ? ', and redirects are not followed: set the endpoint to the final address' : '';
  const said = error
    ? `${error.code}: ${error.message}`
    : `HTTP ${status}, not from the storage server itself${redirect}`;
  const message = ADVICE[reason] ? `${ADVICE[reason]} (${operation}: ${said})` : `${operation}: ${said}`;
  return new Failure(severity, reason, message, {
    code: error?.code,
    httpStatus: status,
    retryAfterMs: parseRetryAfter(reply.retryAfter),
  });
}

export function kubernetesFailure(operation: string, { status, retryAfter, error }: FailedReply): Failure {
  const details = { httpStatus: status, code: error?.code, retryAfterMs: parseRetryAfter(retryAfter) };
  const message = `${operation}: Kubernetes answered ${status}${error ? `: ${error.message}` : ''}`;
  if (status === 409) return new Failure('stale', 'Progressing', message, details);
  if (isTransientStatus(status)) return new Failure('transient', 'KubernetesUnavailable', message, details);
  return new Failure('permanent', 'KubernetesRefused', message, details);
}

/** No reply came. Only the error's code is used: its text can hold ports that differ each time. */
export function networkFailure(origin: string, error: unknown): Failure {
  if (error instanceof Failure) return error;
  const { code = 'no reply', name } = error as { code?: string; name?: string };
  if (name === 'AbortError' || name === 'TimeoutError')
    return transient('Unreachable', `${origin} did not answer in time`);
  if (/CERT|UNABLE_TO_VERIFY|SELF_SIGNED/.test(code)) {
    return transient(
      'UntrustedCertificate',
      `the certificate of ${origin} is not trusted (${code}): set caSecret to its CA, and check its names and dates`,
    );
  }
  return transient('Unreachable', `cannot reach ${origin} (${code})`);
}

export function unexpectedReply(operation: string): Failure {
  return transient(
    'UnexpectedReply',
    `${operation}: the reply is not what the storage server sends: check that the endpoint is its API port`,
  );
}
