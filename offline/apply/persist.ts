import { setTimeout as sleep } from 'node:timers/promises';
import type { ItemOutcome } from '../memory-host.ts';
import { asFailure, type Failure } from '../../failures/failure.ts';
import { isWaiting, type Reason } from '../../schemas/reasons/reasons.ts';
import { printable } from '../../text/terminal.ts';

type Attempt = Partial<Pick<ItemOutcome, 'failure' | 'secrets' | 'recheckAt'>>;

/**
 * A worker retries these, since it can wait for someone to fix them. In a run, that person is watching, and is told at
 * once.
 */
const NEEDS_A_PERSON: Reason[] = [
  'UntrustedCertificate',
  'ClockSkew',
  'RestartNeeded',
  'ProviderUntrusted',
  'ProviderNotAllowed',
  'InternalError',
];
const LONGEST_PAUSE_MS = 5000;

/** An item is tried after all that it uses, so within one run nothing comes that it could wait for. */
const mayPass = ({ severity, reason }: Failure): boolean =>
  severity !== 'permanent' && !NEEDS_A_PERSON.includes(reason) && !isWaiting(reason);

function pauseAfter({ failure, recheckAt }: Attempt, tries: number, left: number): number {
  if (failure?.reason === 'TiersBusy' && recheckAt !== undefined && recheckAt > Date.now())
    return recheckAt - Date.now();
  return failure?.details.retryAfterMs ?? Math.min(200 * 2 ** tries, LONGEST_PAUSE_MS, left);
}

/** Tries until there is no failure, the failure will not pass, or the time is up. */
export async function persist<T extends Attempt>(
  subject: string,
  deadline: number,
  attempt: () => Promise<T>,
): Promise<T> {
  for (let tries = 0, said = ''; ; tries++) {
    const last = await attempt();
    const { failure, secrets = [] } = last;
    if (!failure?.parts.some(mayPass)) return last;
    const left = deadline - performance.now();
    const pause = pauseAfter(last, tries, left);
    if (left <= 0 || pause > left) return last;
    const { message } = failure.toVerdict(secrets);
    if (message !== said && failure.severity === 'transient')
      console.error(printable(`${subject}: retrying: ${(said = message)}`));
    await sleep(pause);
  }
}

/** The same for work that throws its failure. */
export async function insist<T>(subject: string, deadline: number, work: () => Promise<T>): Promise<T> {
  const attempt = (): Promise<{ value?: T; failure?: Failure }> =>
    work().then(
      (value) => ({ value }),
      (error: unknown) => ({ failure: asFailure(error) }),
    );
  const { value, failure } = await persist(subject, deadline, attempt);
  if (failure) throw failure;
  return value as T;
}
