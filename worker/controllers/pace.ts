import { SERVER_KINDS } from '../../backends/connect.ts';
import { BEATS_PER_TAKEOVER } from '../../engine/store/cluster-guard.ts';
import { parseDuration } from '../../schemas/values/duration.ts';
import { isStoreClosing, type ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import type { WorkerSettings } from './settings.ts';

/** How often the worker calls one store's server. */
export interface Pace extends Pick<WorkerSettings, 'resyncMs' | 'retryMs' | 'takeoverMs'> {
  /** The longest time between two heartbeats. */
  beatMs: number;
  /** A failure that lasts is retried at ever longer intervals, up to this. */
  longestRetryMs: number;
}

/** A hold lasts for half the takeover, and so outlasts the wait for the next beat. */
const RESYNCS_PER_TAKEOVER = 3;
/** A timer takes no more than 24 days. */
const LONGEST_RESYNC_MS = 7 * 86_400_000;

/**
 * A store with a longer resync than the worker's gets one heartbeat in each resync, so that heartbeats never cost more than
 * the rest.
 */
export function paceOf(store: ObjectStore | undefined, { resyncMs, retryMs, takeoverMs }: WorkerSettings): Pace {
  const usual = { resyncMs, retryMs, takeoverMs, beatMs: takeoverMs / BEATS_PER_TAKEOVER, longestRetryMs: retryMs };
  const { resync, backend = 'rustfs' } = store?.spec ?? {};
  const asked = resync === undefined ? SERVER_KINDS[backend]?.capabilities.resyncMs : parseDuration(resync);
  if (!asked || asked <= resyncMs) return usual;
  const slowMs = Math.min(asked, LONGEST_RESYNC_MS);
  return {
    resyncMs: slowMs,
    retryMs,
    takeoverMs: Math.max(takeoverMs, RESYNCS_PER_TAKEOVER * slowMs),
    beatMs: Math.max(usual.beatMs, slowMs),
    // A deletion gives up after its grace, which only another try finds out.
    longestRetryMs: store && isStoreClosing(store) ? retryMs : Math.max(retryMs, slowMs / 3),
  };
}
