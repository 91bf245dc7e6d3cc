import type { KeyGrant, KeyOwner, Keyring } from '../../backends/contract/keyring.ts';
import type { KeyStatus } from '../../schemas/keys/keys.ts';
import type { Context } from '../loop/context.ts';
import type { Plan } from '../loop/action.ts';
import { observeKeys } from './observe.ts';
import { planKeys } from './plan.ts';
import type { Leftover } from './accounting/holdings.ts';

/** For a deleted resource: its keys go, and then its Secret. */
export async function planKeyRemoval(owner: KeyOwner, status: KeyStatus, context: Context): Promise<Plan<KeyStatus>> {
  const desired = { owner, grants: [] };
  const observed = await observeKeys(desired, status, 'thorough', context);
  if (observed.unlisted && observed.others.length === 0) throw observed.unlisted;
  const name = observed.others.length === 0 ? status.connectionSecret : undefined;
  const secret = name === undefined ? undefined : await context.connectionSecrets?.read(name);
  const connectionSecret = secret && ['us', 'earlier'].includes(secret.owner) ? name : undefined;
  return { actions: planKeys(desired, observed, { connectionSecret }).actions, obstacle: observed.unlisted };
}

type MayStay = (grant: KeyGrant) => Promise<boolean> | boolean;

/** Keys are switched off by taking their grants, which their resource gives back without knowing of it. */
export async function leftoverKeys(ring: Keyring, brought?: string, mayStay?: MayStay | 'all'): Promise<Leftover> {
  const keys = brought === undefined ? await ring.list(true) : [];
  const closings: Leftover['closings'] = [];
  if (mayStay === 'all') return { keys, closings };
  for (const accessKey of brought === undefined ? keys : [brought]) {
    const found = await ring.read(accessKey, undefined, brought !== undefined);
    if (!found) continue;
    const kept: KeyGrant[] = [];
    for (const grant of found.grants ?? []) if (await mayStay?.(grant)) kept.push(grant);
    const hasMore = found.grants?.length !== kept.length || (found.hasOtherRights && (found.isOnRing || found.policy));
    if (hasMore) closings.push({ what: `key ${accessKey}`, run: () => ring.grant(accessKey, kept) });
  }
  return { keys, closings };
}
