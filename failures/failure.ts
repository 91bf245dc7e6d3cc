import { isDeepStrictEqual as equal } from 'node:util';
import type { Path } from '../schemas/validation/builders.ts';
import { shorten } from '../schemas/validation/limits.ts';
import type { Reason } from '../schemas/reasons/reasons.ts';
import { verdict, type Cause, type Fixer, type Verdict } from '../schemas/status.ts';
import { formatPath } from '../schemas/validation/validate.ts';
import { redact } from './redact.ts';
import { defined } from '../schemas/values/json.ts';

/** `stale`: what we saw was out of date, so look again at once. */
export type Severity = 'transient' | 'permanent' | 'stale';

/** What code may decide on, besides the severity and the reason. The message is only for people. */
export interface FailureDetails {
  retryAfterMs?: number;
  /** The server's own error code. */
  code?: string;
  /** The server's own words, for the errors that it gives no code of their own. */
  serverSays?: string;
  httpStatus?: number;
  emptyBody?: boolean;
  /** Why no reply came: `Timeout`, or the code of the socket's error. */
  networkError?: string;
  /** The server may only have been busy with an earlier change. */
  mayBeBusy?: boolean;
  /** The field of the spec that is at fault. */
  path?: Path;
  /** The id of the write that it stopped, or another id that writes can name in `needs`. */
  holdsUp?: string;
  /** What people read in place of that id. */
  label?: string;
  /** What was looked for in vain. */
  missing?: { kind: 'Secret' | 'ConfigMap' | 'Namespace'; name: string };
  /** It kept access from being closed, or objects from being spared. */
  leavesExposed?: boolean;
  /** Set where the message says whom to ask. Otherwise `platformFix` knows that from the reason. */
  fixBy?: Fixer;
  /** `inputs`: the store's own are at fault, which other namespaces must not learn. `state`: the store is paused or has failed. */
  ofStore?: 'inputs' | 'state';
}

export const titleOfMissing = ({ kind, name }: NonNullable<FailureDetails['missing']>): string => `${kind} ${name}`;

const LONGEST_PART = 300;

const distinctMessages = (parts: Failure[]): string[] => [...new Set(parts.map(({ message }) => message))];

function causeOf({ reason, details: { fixBy, ofStore, path, holdsUp, label, missing } }: Failure): Cause {
  return defined({
    fixBy,
    isOfStore: ofStore === 'state' || undefined,
    path: path && shorten(formatPath(path), LONGEST_PART),
    part: reason === 'Rejected' ? (label ?? holdsUp) : undefined,
    missing: missing?.name,
  });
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

  /** The failures that this one stands for. */
  get parts(): Failure[] {
    return [this];
  }

  with(details: FailureDetails, message: string = this.message): Failure {
    const copy = new Failure(this.severity, this.reason, message, { ...this.details, ...details });
    return Object.assign(copy, { stack: this.stack });
  }

  /** Redacts before it shortens, or half a secret could survive. */
  toVerdict(secrets: readonly string[]): Verdict {
    const messages = distinctMessages(this.parts);
    const isAlone = messages.length === 1;
    const texts = messages.map((message) => {
      const subjects = this.parts
        .filter((part) => part.message === message)
        .flatMap(({ details: { path, holdsUp, label = holdsUp } }) =>
          path ? formatPath(path) : (!isAlone && label) || [],
        );
      const text = subjects.length > 0 ? `${[...new Set(subjects)].join(', ')}: ${message}` : message;
      return shorten(redact(text, secrets), isAlone ? undefined : LONGEST_PART);
    });
    const told = verdict(this.severity === 'permanent' ? 'Failed' : 'Pending', this.reason, texts.join('; '));
    const cause = causeOf(this);
    return Object.keys(cause).length > 0 ? { ...told, cause } : told;
  }
}

class Failures extends Failure {
  readonly #parts: Failure[];

  constructor(lead: Failure, parts: Failure[]) {
    super(lead.severity, lead.reason, distinctMessages(parts).join('; '), lead.details);
    this.stack = lead.stack;
    this.#parts = parts;
  }

  override get parts(): Failure[] {
    return this.#parts;
  }
}

const GRAVEST_FIRST: Severity[] = ['permanent', 'transient', 'stale'];

/** Two failures with one message are still two if they hold back different things, as when two reads time out. */
function isSame(a: Failure, b: Failure): boolean {
  const effectOf = ({ message, severity, reason, details }: Failure): unknown[] => [
    message,
    severity,
    reason,
    details.holdsUp,
    details.leavesExposed,
  ];
  return equal(effectOf(a), effectOf(b));
}

/** One failure that stands for them all. It has the severity and reason of the first among the most severe. */
export function together(failures: (Failure | undefined)[]): Failure | undefined {
  if (!failures.some(Boolean)) return undefined;
  const parts = failures
    .flatMap((failure) => failure?.parts ?? [])
    .filter((part, index, all) => all.findIndex((other) => isSame(part, other)) === index)
    .sort((a, b) => GRAVEST_FIRST.indexOf(a.severity) - GRAVEST_FIRST.indexOf(b.severity));
  return parts[0] && parts.length > 1 ? new Failures(parts[0], parts) : parts[0];
}

export function permanent(reason: Reason, message: string, path?: Path): Failure {
  return new Failure('permanent', reason, message, { path });
}

/** For a message that tells its reader to ask the platform team. */
export const forPlatformTeam = (failure: Failure): Failure => failure.with({ fixBy: 'PlatformTeam' });

export function transient(reason: Reason, message: string): Failure {
  return new Failure('transient', reason, message);
}

export function stale(message: string): Failure {
  return new Failure('stale', 'Progressing', message);
}

/** Whether the server has changed since it was read, and was not merely busy. */
export function isSurelyStale({ severity, details }: Failure): boolean {
  return severity === 'stale' && !details.mayBeBusy;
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
