import { crc32 } from 'node:zlib';
import type { Failure } from '../../failures/failure.ts';
import type { Priority } from '../queue/lane.ts';
import type { Pace } from './pace.ts';

export interface NextRun {
  delayMs: number;
  priority: Priority;
}

const STALE_RETRY_MS = 100;

/** Each key has a fixed moment in the period, so resyncs spread evenly however the objects arrived. */
export function untilResync(key: string, periodMs: number, now: number = Date.now()): number {
  const delay = periodMs - ((now + crc32(key)) % periodMs);
  return delay < periodMs / 10 ? delay + periodMs : delay;
}

/** A proxy's page or a refusal by Kubernetes is not about the spec, and closing access waits for no resync. */
function isRetriedSoon({ severity, reason, details }: Failure): boolean {
  if (severity !== 'permanent' || reason === 'UnexpectedReply' || reason === 'KubernetesRefused') return true;
  return details.leavesExposed === true && reason !== 'Rejected';
}

/** `failedRuns`: how many runs before this one have failed in a row. */
export function nextRun(
  key: string,
  failure: Failure | undefined,
  { resyncMs, retryMs, longestRetryMs = retryMs }: Pick<Pace, 'resyncMs' | 'retryMs'> & Partial<Pace>,
  mayHaveToClose = false,
  failedRuns = 0,
): NextRun {
  if (failure?.severity === 'stale') return { delayMs: STALE_RETRY_MS, priority: 'normal' };
  if (failure?.parts.some(isRetriedSoon)) {
    const ownMs = retryMs * (0.9 + Math.random() / 5);
    const askedMs = failure.details.retryAfterMs ?? ownMs * Math.min(2 ** failedRuns, longestRetryMs / retryMs);
    // A failure that holds up no single write came before there was a plan.
    const isClosing = failure.parts.some(
      ({ details }) => details.leavesExposed || (mayHaveToClose && !details.holdsUp),
    );
    return { delayMs: isClosing ? Math.min(askedMs, ownMs) : askedMs, priority: 'normal' };
  }
  // A failure waits a whole period, so that it is never tried again within seconds.
  const delayMs = untilResync(key, resyncMs);
  return { delayMs: failure ? Math.max(delayMs, resyncMs) : delayMs, priority: 'routine' };
}
