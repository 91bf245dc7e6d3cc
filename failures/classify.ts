import type { Reason } from '../schemas/reasons/reasons.ts';
import { asFailure, Failure, transient } from './failure.ts';
import { ruleFor, type ErrorRule, type ServerError } from './server-errors.ts';

export interface FailedReply {
  status: number;
  retryAfter?: string;
  error?: ServerError;
  /** The reply's Server header. */
  server?: string;
}

const ADVICE: Partial<Record<Reason, string>> = {
  InvalidCredentials: 'the server does not accept the root key or token: correct the Secret in credsSecret',
  ClockSkew: "this machine's clock and the server's are too far apart: synchronise them",
  RemoteNotEmpty: 'the remote prefix already holds data: choose an empty prefix, or set adopt: true to use it anyway',
  RemoteRejected: "the remote refuses the key, or has no such bucket: check the tier's Secret and bucket",
  RemoteUnreachable: "the server cannot reach the tier's remote",
  RemoteUnusable:
    "the server cannot use the tier's remote, and does not say why: check the endpoint, the key and the bucket",
  TiersBusy:
    'the server is busy with another change to its tiers: if that lasts, look for a tier whose remote does not answer',
  NoKms: 'the server has no KMS: configure one, or remove encryption',
  InUse: 'it is still in use',
};

/** Proxies that put their own name in the Server header of what they pass on. */
const PROXIES = /nginx|openresty|apache|envoy|caddy|cloudflare|awselb/i;

/** By a reply's Server header. */
export const isProxy = (server: string): boolean => PROXIES.test(server);

const LONGEST_RETRY_AFTER_MS = 600_000;

function isTransientStatus(status: number): boolean {
  return status >= 500 || status === 408 || status === 425 || status === 429;
}

function parseRetryAfter(header: string | undefined): number | undefined {
  const ms = /^\d+$/.test(header ?? '') ? Number(header) * 1000 : Date.parse(header ?? '') - Date.now();
  return Number.isNaN(ms) ? undefined : Math.min(Math.max(ms, 1000), LONGEST_RETRY_AFTER_MS);
}

function meaningOf({ status, error }: FailedReply): ErrorRule['means'] {
  if (isTransientStatus(status)) return ['transient', 'ServerUnavailable'];
  return ['permanent', error ? 'Rejected' : 'UnexpectedReply'];
}

/** For a reply that has no error of the server's own. */
function describeStatus(status: number, proxy: string | undefined): string {
  const said = `HTTP ${status}, not from the storage server itself`;
  if (status >= 300 && status < 400)
    return `${said}, and redirects are not followed: set the endpoint to the final address`;
  if (status === 413) return `${said}: raise the proxy's limit on the size of a request (nginx: client_max_body_size)`;
  if (!proxy) return said;
  return isTransientStatus(status)
    ? `${said} but from ${proxy}: check that it can reach the server`
    : `${said} but from ${proxy}: have it pass on every path and method, those of the admin API too`;
}

/** A rule of the server's own table decides, and failing that the HTTP status. */
export function storageFailure(operation: string, reply: FailedReply, rules: readonly ErrorRule[] = []): Failure {
  const { status, error } = reply;
  const rule = error && ruleFor(rules, operation, error);
  const [severity, reason] = rule?.means ?? meaningOf(reply);
  const proxy = PROXIES.exec(reply.server ?? '')?.[0];
  const said = error ? `${error.code}: ${error.message}` : describeStatus(status, proxy);
  const aboutProxy =
    proxy && rule?.adviceBehindProxy && `${proxy} is in front of the server: ${rule.adviceBehindProxy}`;
  const advice = aboutProxy ?? rule?.advice ?? ADVICE[reason];
  const message = advice ? `${advice} (${operation}: ${said})` : `${operation}: ${said}`;
  return new Failure(severity, reason, message, {
    code: error?.code,
    serverSays: error?.message,
    httpStatus: status,
    mayBeBusy: rule?.mayBeBusy,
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
    return transient('Unreachable', `${origin} did not answer in time`).with({ networkError: 'Timeout' });
  if (/CERT|UNABLE_TO_VERIFY|SELF_SIGNED/.test(code)) {
    return transient(
      'UntrustedCertificate',
      `the certificate of ${origin} is not trusted (${code}): set caSecret to its CA, and check its names and dates`,
    );
  }
  return transient('Unreachable', `cannot reach ${origin} (${code})`).with({ networkError: code });
}

export const isTimeout = ({ details }: Failure): boolean => details.networkError === 'Timeout';

export const isFromKubernetes = ({ reason }: Failure): boolean =>
  reason === 'KubernetesUnavailable' || reason === 'KubernetesRefused';

/** Matches the server's own words in a failed call. */
export const serverSaid = (error: unknown, pattern: RegExp): RegExpExecArray | null =>
  pattern.exec(asFailure(error).details.serverSays ?? '');

export function unexpectedReply(operation: string): Failure {
  return transient(
    'UnexpectedReply',
    `${operation}: the reply is not what the storage server sends: check that the endpoint is its API port`,
  );
}
