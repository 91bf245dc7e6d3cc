import type { KeyOwner } from '../../backends/contract/keyring.ts';
import type { KeyStatus } from '../../schemas/keys/keys.ts';
import type { Context } from '../loop/context.ts';
import type { Plan } from '../loop/action.ts';
import { observeKeys } from './observe.ts';
import { planKeys } from './plan.ts';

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
