import type { PoolApi, ServerPool } from '../../backends/contract/pools.ts';
import { asFailure } from '../../failures/failure.ts';
import type {
  Decommission,
  DecommissionRequest,
  StoreDecommission,
} from '../../schemas/kinds/object-store/decommission.ts';
import { defined } from '../../schemas/values/json.ts';
import { shorten } from '../../schemas/validation/limits.ts';

/** The calls to make for one pool, and what holds once they are made. */
interface Move extends Pick<Decommission, 'phase' | 'message'> {
  calls?: ('drain' | 'cancel' | 'clear')[];
}

const WAY_OUT =
  'it takes no new objects: set a new requestId to try again, or action: Cancel to put it back in service';

const ONLY_WAY_OUT =
  'it keeps the pool out of service until a move has read them: bring every server and disk back, then set action: Start with a new requestId';

function whileDraining({ waitsFor }: ServerPool, request: DecommissionRequest | undefined): Move {
  if (request?.action === 'Cancel') return { phase: 'Running', message: 'stopping', calls: ['cancel'] };
  const message = waitsFor && shorten(`RustFS waits, for room on the other pools or for a lock: ${waitsFor}`);
  return { phase: 'Running', message };
}

function whyBlocked({ state, progress, unresolved }: ServerPool): string {
  if (unresolved) return `RustFS could not list ${unresolved} of the pool's folders; ${ONLY_WAY_OUT}`;
  const what =
    state === 'failed'
      ? `RustFS gave up, with ${progress?.objectsFailed ?? 0} objects that it could not move (the pool's servers log which)`
      : 'the move was canceled on the server';
  return `${what}, and the pool is blocked; ${WAY_OUT}`;
}

function moveFor(
  pool: ServerPool,
  request: DecommissionRequest | undefined,
  last: Decommission | undefined,
  mustWait: boolean,
): Move | undefined {
  const { state, unresolved } = pool;
  if (state === 'complete') return { phase: 'Complete' };
  if (state === 'draining') return whileDraining(pool, request);
  const clear: Move['calls'] = state === 'active' || unresolved ? [] : ['clear'];
  if (request?.action === 'Cancel' && !unresolved) return { phase: 'Canceled', calls: clear };
  const isUntried = last?.requestId !== request?.requestId || last?.phase === 'Pending';
  if (request?.action === 'Start' && (state === 'active' || isUntried)) {
    return mustWait
      ? { phase: 'Pending', message: 'waiting for another pool to leave first' }
      : { phase: 'Running', calls: [...clear, 'drain'] };
  }
  return state === 'active' ? undefined : { phase: 'Failed', message: whyBlocked(pool) };
}

async function carryOut(
  api: PoolApi,
  volumes: string,
  { calls = [], ...outcome }: Move,
  secrets: readonly string[],
): Promise<Decommission> {
  try {
    for (const call of calls) await api[call](volumes);
    return outcome;
  } catch (error) {
    const { phase, message } = asFailure(error).toVerdict(secrets);
    return { phase: phase === 'Failed' ? 'Failed' : 'Pending', message };
  }
}

const isOpen = ({ phase }: Decommission): boolean => phase === 'Pending' || phase === 'Running';

function unanswered(requests: DecommissionRequest[], found: StoreDecommission[]): DecommissionRequest[] {
  return requests.filter(({ volumes }) => !found.some((entry) => entry.volumes === volumes));
}

/** While the server does not tell, what was last seen stands, and whatever still waits says why. */
function lastSeen(
  requests: DecommissionRequest[],
  previous: StoreDecommission[],
  message: string,
): StoreDecommission[] {
  const waiting = unanswered(requests, previous).map(({ volumes, requestId }): StoreDecommission => ({
    volumes,
    requestId,
    phase: 'Pending',
  }));
  return [...previous, ...waiting].map((entry) => (isOpen(entry) ? { ...entry, message } : entry));
}

/**
 * Starts or stops emptying pools as `requests` ask, and tells how each stands. Pools that nobody asked about are told
 * too: once one is empty, RustFS no longer starts with it.
 */
export async function advanceDecommissions(
  api: PoolApi,
  requests: DecommissionRequest[],
  previous: StoreDecommission[] = [],
  secrets: readonly string[] = [],
): Promise<StoreDecommission[]> {
  const pools = await api.list().catch(asFailure);
  if (!Array.isArray(pools)) return lastSeen(requests, previous, pools.toVerdict(secrets).message);
  let isBusy = pools.some(({ state }) => state === 'draining' || state === 'complete');
  const found: StoreDecommission[] = [];
  for (const pool of pools) {
    const { volumes, startedAt, progress } = pool;
    const request = requests.find((entry) => entry.volumes === volumes);
    const last = previous.find((entry) => entry.volumes === volumes);
    const move = moveFor(pool, request, last, isBusy);
    if (!move) continue;
    const outcome = await carryOut(api, volumes, move, secrets);
    isBusy ||= outcome.phase === 'Running';
    const counts = move.calls?.includes('drain') ? {} : { startedAt, progress };
    found.push(defined({ volumes, requestId: request?.requestId ?? last?.requestId, ...outcome, ...counts }));
  }
  return found;
}

export function isUnderWay(requests: DecommissionRequest[], found: StoreDecommission[] = []): boolean {
  return unanswered(requests, found).length > 0 || found.some(isOpen);
}
