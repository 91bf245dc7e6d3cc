// A server loads a change to its identity providers only when it starts.
import type { IdentityProviderApi, Uptime } from '../../../backends/contract/sign-in.ts';
import { transient } from '../../../failures/failure.ts';
import type { IdentityProviderStatus } from '../../../schemas/kinds/identity-provider/identity-provider.ts';
import { refuse, type Action, type Plan } from '../../loop/action.ts';
import type { Context } from '../../loop/context.ts';
import { providersOf } from './values.ts';

/** Uptime is in whole seconds. */
const UPTIME_STEP_MS = 1000;

/**
 * Who restarts the server. `tenant`: it replaces the pods of its pools. `server`: it restarts itself when asked.
 * `supervisor`: it stops when asked. `unable`: a person must, though `allowRestart` is set.
 */
export type Restarter = 'tenant' | 'server' | 'supervisor' | 'person' | 'unable';

/** How long the servers have run, at one moment. */
export interface Running extends Uptime {
  now: string;
}

export async function readRunning(api: IdentityProviderApi): Promise<Running> {
  // The time is taken first, so that a slow reply never makes a start look later than it was.
  const now = new Date().toISOString();
  return { ...(await api.uptime()), now };
}

const msSince = (time: string, { now }: Running): number => Date.parse(now) - Date.parse(time);

export const haveAllStartedSince = (time: string, running: Running): boolean =>
  running.longestMs + UPTIME_STEP_MS < msSince(time, running);

export const hasNoneStartedSince = (time: string, running: Running): boolean =>
  running.shortestMs + UPTIME_STEP_MS >= msSince(time, running);

export function restarterOf(
  allowRestart: boolean | undefined,
  { store, mode }: Context,
  { onlyStops }: IdentityProviderApi,
  { servers }: Running,
): Restarter {
  // Only a worker passes word to the Tenant.
  if (store.spec.servers && !mode.isOneRun) return allowRestart === false ? 'person' : 'tenant';
  if (!allowRestart) return 'person';
  if (!onlyStops) return 'server';
  return servers === 1 ? 'supervisor' : 'unable';
}

export const RESTART_RISKS: Record<Restarter, string> = {
  tenant: "the Tenant's servers restart one at a time, to load it",
  server: 'every server restarts, to load it',
  supervisor: 'the server stops, to load it, and its supervisor must start it again',
  person: 'it has no effect until the server is restarted',
  unable: 'it has no effect until the servers are restarted',
};

function fixFor(restarter: Restarter, askedAt: string | undefined, running: Running): string {
  if (restarter === 'person') return 'Restart it, or set allowRestart: true';
  if (restarter === 'unable') return 'A call stops only the server that answers it, so restart each of them yourself';
  const isUnderWay = restarter === 'tenant' && askedAt && !haveAllStartedSince(askedAt, running);
  return isUnderWay
    ? 'Its Tenant is restarting the servers'
    : 'One restart did not do it: read its log, and restart it';
}

/**
 * One restart for each change, so that a change that never loads cannot restart the server over and over. `field` of the
 * status remembers it, and from there a Tenant with pools learns of it. `why`: what is the matter until then.
 */
export function planRestart(
  restarter: Restarter,
  running: Running,
  status: IdentityProviderStatus,
  field: 'restartedAt' | 'endingRestartAt',
  why: string,
): Plan<IdentityProviderStatus> {
  if (status[field] || restarter === 'person' || restarter === 'unable')
    return refuse(transient('RestartNeeded', `${why}. ${fixFor(restarter, status[field], running)}`));
  const restart: Action<IdentityProviderStatus> = {
    verb: 'update',
    id: 'restart',
    label: 'running server',
    intent: { [field]: running.now },
    category: 'expected',
    run: async ({ backend }) =>
      restarter === 'tenant' ? providersOf(backend).expectRestart?.() : providersOf(backend).restart(),
  };
  return { actions: [restart] };
}
