// A tier that its trial object went through can still refuse other objects. The server only counts those, for all its
// tiers together, and tries each again at every scan. So a count that keeps changing means that objects are stuck.
import type { Backend } from '../../../backends/contract/backend.ts';
import { condition, type Condition } from '../../../schemas/status.ts';
import type { FailedTransitions, TierStatus } from '../../../schemas/kinds/tier/tier.ts';
import type { Plan, Advisory } from '../../loop/action.ts';
import { bucketsThatName } from './target.ts';

/** How long a failure is shown. A large server takes hours to come back to an object. */
const SHOWN_FOR_MS = 6 * 3_600_000;
/** Each of several servers has a count of its own, and does not say which server it is. */
const MOST_COUNTS = 32;

async function lockedBucketOf(tier: string, backend: Backend): Promise<string | undefined> {
  for await (const bucket of bucketsThatName(tier, backend))
    if (await backend.buckets.hasObjectLock(bucket)) return bucket;
  return undefined;
}

/** Whether failures since the last look say something new: those before a proof's end were the proof's, or an outage's. */
function isWatching({ proof, failedTransitions, lastError }: TierStatus, subject: string): boolean {
  return proof?.subject === subject && proof.result !== undefined && failedTransitions !== undefined && !lastError;
}

/** What the status should say from now on. `subject` is that of the proof that is due, so a new proof starts afresh. */
export async function observeFailures(
  tier: string,
  status: TierStatus,
  subject: string,
  backend: Backend,
  at: Date,
): Promise<FailedTransitions | undefined> {
  const before = status.failedTransitions;
  // Not every version has this call, and the tier works without it.
  const count = await backend.failedTransitions?.().catch(() => undefined);
  if (count === undefined) return before;
  const { counts: seen = [], lastAt, lockedBucket } = before ?? {};
  const isNew = !seen.includes(count);
  const counts = isNew ? [...seen, count].slice(-MOST_COUNTS) : seen;
  if (!isWatching(status, subject)) return { counts };

  const wasFailing = at.getTime() - Date.parse(lastAt ?? '') < SHOWN_FOR_MS;
  if (!isNew || count === 0) return wasFailing ? { ...before, counts } : { counts };
  // Looking for the cause reads every bucket, so it is done once for each run of failures.
  const bucket = wasFailing ? lockedBucket : await lockedBucketOf(tier, backend).catch(() => undefined);
  return { counts, lastAt: at.toISOString(), ...(bucket && { lockedBucket: bucket }) };
}

export type LikelyCause = 'ObjectLock' | 'RemoteRefuses';

/** Undefined unless transitions are failing. */
export function likelyCauseOf({ lastAt, lockedBucket }: Partial<FailedTransitions> = {}): LikelyCause | undefined {
  if (lastAt === undefined) return undefined;
  return lockedBucket ? 'ObjectLock' : 'RemoteRefuses';
}

function advisoryOn(failures: FailedTransitions | undefined): Advisory | undefined {
  const cause = likelyCauseOf(failures);
  if (!cause) return undefined;
  const advice: Record<LikelyCause, string> = {
    ObjectLock: `Bucket ${failures?.lockedBucket} has object lock, and a locked object moves only if the remote bucket has object lock too, and the tier's key may set retention and legal holds`,
    RemoteRefuses:
      'The likely causes are objects with an Expires header, which the server sends in a form that the remote refuses, and a remote that is full',
  };
  const message = `the server fails to move some objects to this or another tier. They stay readable, and its log names them. ${advice[cause]}`;
  return { reason: 'TransitionsFailing', message };
}

export function withFailures(plan: Plan<TierStatus>, failures: FailedTransitions | undefined): Plan<TierStatus> {
  return { ...plan, facts: { ...plan.facts, failedTransitions: failures }, advisory: advisoryOn(failures) };
}

/** In place of what the proof says. */
export function failingCondition({ failedTransitions }: TierStatus): Condition | undefined {
  const advisory = advisoryOn(failedTransitions);
  return advisory && condition('Transitioning', false, advisory.reason, advisory.message);
}
