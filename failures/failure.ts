import type { Path } from '../schemas/builders.ts';
import { shorten } from '../schemas/limits.ts';
import type { Reason } from '../schemas/reasons.ts';
import { verdict, type Verdict } from '../schemas/status.ts';
import { formatPath } from '../schemas/validate.ts';
import { redact } from './redact.ts';

/** `stale`: what we saw was out of date, so look again at once. */
export type Severity = 'transient' | 'permanent' | 'stale';

export interface FailureDetails {
  retryAfterMs?: number;
  /** The server's own error code. */
  code?: string;
  httpStatus?: number;
  emptyBody?: boolean;
  /** The field of the spec that is at fault. */
  path?: Path;
}

/** Something that went wrong in a way that we understand, and can explain to a user. */
export class Failure extends Error {
  readonly severity: Severity;
  readonly reason: Reason;
  readonly details: FailureDetails;

  constructor(severity: Severity, reason: Reason, message: string, details: FailureDetails = {}) {
    super(message);
    this.severity = severity;
    this.reason = reason;
    this.details = details;
  }

  /** Redacts before it shortens, or half a secret could survive. */
  toVerdict(secrets: readonly string[] = []): Verdict {
    const field = this.details.path ? `${formatPath(this.details.path)}: ` : '';
    return verdict(
      this.severity === 'permanent' ? 'Failed' : 'Pending',
      this.reason,
      shorten(redact(field + this.message, secrets)),
    );
  }
}

export function permanent(reason: Reason, message: string, path?: Path): Failure {
  return new Failure('permanent', reason, message, { path });
}

export function transient(reason: Reason, message: string): Failure {
  return new Failure('transient', reason, message);
}

export function stale(message: string): Failure {
  return new Failure('stale', 'Progressing', message);
}

export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const failure = transient(
    'InternalError',
    error instanceof Error ? `${error.name}: ${error.message}` : String(error),
  );
  if (error instanceof Error) failure.stack = error.stack;
  return failure;
}
