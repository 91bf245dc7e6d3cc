import type { Backend } from '../../../backends/contract/backend.ts';
import type { RegisteredTier, Trial } from '../../../backends/contract/tiers.ts';
import { asFailure, permanent, transient, type Failure } from '../../../failures/failure.ts';
import type { Reason } from '../../../schemas/reasons/reasons.ts';
import { condition, type Condition } from '../../../schemas/status.ts';
import type { TierProof, TierStatus } from '../../../schemas/kinds/tier/tier.ts';
import type { Action, Plan } from '../../loop/action.ts';
import { tiersOf } from './target.ts';
import { PROVE_ANNOTATION } from '../../../schemas/resource.ts';
import { digestOf } from '../../../schemas/values/digest.ts';

export interface DesiredProof {
  disabled: boolean;
  timeoutSeconds: number;
  /** A person's request. Each new value asks again. */
  request: string | undefined;
}

export interface ObservedProof {
  /** A digest of all that, when it changes, calls for a new proof. */
  subject: string;
  trial: Trial | undefined;
  /** Asked once the object has moved. */
  readsBack?: boolean;
  at: Date;
  advice: string | undefined;
}

const QUICKEST_POLL_MS = 200;
const SLOWEST_POLL_MS = 5000;
const ASK_AGAIN = `give the annotation ${PROVE_ANNOTATION} a new value (with apply, pass --prove)`;

/** The proof of a tier that is about to be added, or to get a key. It no longer proves anything. */
export const outdated = (proof: TierProof | undefined): TierProof => ({ ...proof, subject: '', result: undefined });

export const hasFailed = (proof: TierProof | undefined): boolean =>
  proof?.result === 'NotMoved' || proof?.result === 'NotReadable';

/** Whether objects may be sent its way. A tier that was never tried is taken on trust. */
export const isTrusted = (proof: TierProof | undefined): boolean => !proof || (!!proof.result && !hasFailed(proof));

const waitedMs = (proof: TierProof | undefined, now: Date): number =>
  now.getTime() - Date.parse(proof?.startedAt ?? '');

export const isUnderWay = (proof: TierProof | undefined, { timeoutSeconds }: DesiredProof, now: Date): boolean =>
  !proof?.result && waitedMs(proof, now) < timeoutSeconds * 1000;

export async function observeProof(
  tier: RegisteredTier,
  desired: DesiredProof,
  proof: TierProof | undefined,
  backend: Backend,
  at: Date,
): Promise<ObservedProof> {
  const api = tiersOf(backend);
  const versions = desired.disabled ? [] : ((await backend.versions?.()) ?? []);
  const subject = digestOf([desired, versions]);
  // Without a status, nothing says whether an earlier run was cut off.
  const trial = !proof || proof.startedAt ? await api.trials.find(tier.name) : undefined;
  const isDue = trial?.hasMoved && trial.attempt === subject && !proof?.result;
  const readsBack = isDue ? await api.trials.readsBack(tier.name, subject).catch(() => false) : undefined;
  return { subject, trial, readsBack, at, advice: api.whyNotMoved(tier) };
}

export function clearing(tier: string): Action<TierStatus> {
  return {
    verb: 'delete',
    id: 'trial',
    label: 'trial object',
    run: ({ backend }) => tiersOf(backend).trials.clear(tier),
  };
}

function starting(tier: string, proof: TierProof): Action<TierStatus> {
  return {
    verb: 'create',
    id: proof.resent ? 'secondTrial' : 'trial',
    label: proof.resent ? 'second trial object' : 'trial object',
    compound: true,
    intent: { proof },
    async run({ backend }) {
      try {
        await tiersOf(backend).trials.start(tier, proof.subject);
      } catch (error) {
        if (asFailure(error).reason !== 'AccessDenied') throw error;
        return { proof: { ...proof, result: 'NotAllowed' } };
      }
    },
  };
}

function failureOf(
  { result }: TierProof,
  { timeoutSeconds }: DesiredProof,
  { advice }: ObservedProof,
): Failure | undefined {
  if (result === 'NotReadable')
    return permanent(
      'NotTransitioning',
      `a trial object moved to the tier, and could not be read back. Check that the key may read the remote, then ${ASK_AGAIN}`,
    );
  if (result !== 'NotMoved') return undefined;
  const causes = [advice, "Read the server's log, or raise proof.timeoutSeconds if it is busy"];
  return permanent(
    'NotTransitioning',
    `a trial object did not move within ${timeoutSeconds} s. ${causes.filter(Boolean).join('. ')}. Then ${ASK_AGAIN}`,
  );
}

function waiting(proof: TierProof | undefined, { at }: ObservedProof): Failure {
  const retryAfterMs = Math.min(Math.max(waitedMs(proof, at) / 4 || 0, QUICKEST_POLL_MS), SLOWEST_POLL_MS);
  return transient('Progressing', 'sending a trial object through the tier').with({ retryAfterMs });
}

/** Undefined while it is not known. */
function resultOf(desired: DesiredProof, observed: ObservedProof, proof: TierProof | undefined): TierProof['result'] {
  const { subject, trial, readsBack, at } = observed;
  if (desired.disabled) return 'Disabled';
  // Nothing says that it was ever added by a version that proves tiers.
  if (!proof) return trial || desired.request !== undefined ? undefined : 'NotTried';
  if (proof.subject !== subject) return undefined;
  if (proof.result || readsBack) return proof.result ?? 'Moved';
  if (!isRunning(observed) || isUnderWay(proof, desired, at)) return undefined;
  return trial?.hasMoved ? 'NotReadable' : 'NotMoved';
}

const isRunning = ({ subject, trial }: ObservedProof): boolean => trial?.attempt === subject && trial.hasRule;

/** For a tier that is registered with the declared key, and whose remote answers. */
export function planProof(
  tier: string,
  desired: DesiredProof,
  observed: ObservedProof,
  proof: TierProof | undefined,
): Plan<TierStatus> {
  const { subject, trial, at } = observed;
  const result = resultOf(desired, observed, proof);
  if (!result) {
    const isCurrent = proof?.subject === subject && isRunning(observed);
    const obstacle = waiting(proof, observed);
    if (!isCurrent) return { actions: [starting(tier, { subject, startedAt: at.toISOString() })], obstacle };
    // A server that has just started can fail to move the object at once. Its next try is its scanner's, much later, so a
    // second object is sent.
    const isHalfTime = !proof.resent && !trial?.hasMoved && waitedMs(proof, at) > desired.timeoutSeconds * 500;
    return { actions: isHalfTime ? [starting(tier, { ...proof, resent: true })] : [], obstacle };
  }
  const ended: TierProof = { subject, result, ...(trial && proof?.startedAt && { startedAt: proof.startedAt }) };
  return {
    actions: trial ? [clearing(tier)] : [],
    facts: { proof: ended },
    obstacle: failureOf(ended, desired, observed),
  };
}

const REPORTS: Record<NonNullable<TierProof['result']>, [Condition['status'], Reason, string]> = {
  Moved: ['True', 'Reconciled', 'a trial object moved to the tier, and was read back'],
  NotMoved: ['False', 'NotTransitioning', 'a trial object did not move'],
  NotReadable: ['False', 'NotTransitioning', 'a trial object moved, and could not be read back'],
  NotTried: ['Unknown', 'NotProved', `the tier was adopted, or registered before tiers were proved: ${ASK_AGAIN}`],
  NotAllowed: ['Unknown', 'NotProved', 'the root key may not use the bucket for trials'],
  Disabled: ['Unknown', 'NotProved', 'proof.disabled is set'],
};

export function transitioning(proof: TierProof | undefined): Condition {
  const [status, reason, message] = proof?.result ? REPORTS[proof.result] : (['Unknown', 'Progressing', ''] as const);
  return { ...condition('Transitioning', false, reason, message), status };
}
