import { isDeepStrictEqual as equal } from 'node:util';
import { permanent, transient, type Failure } from '../../../failures/failure.ts';
import type { ItemStatus, Phase } from '../../../schemas/status.ts';
import type { Backend } from '../../../backends/contract/backend.ts';
import type { Context } from '../../loop/context.ts';
import type { Action, Description } from '../../loop/action.ts';
import type { RightsChange } from '../../keys/of-tiers/tier-rights.ts';
import { identitiesOf } from '../policy/policy.ts';
import { asServerReads } from '../../../backends/contract/capabilities.ts';
import { newSweepingRights } from '../../../access/sweeping-rights.ts';

/** The entry in `status.managed` that says the user's policies are ours. */
export const POLICIES = 'policies';

/** The wanted policies that cannot be attached, and why. */
export type Unavailable = [name: string, state: Phase | 'Missing'][];

export function policyObstacle(unavailable: Unavailable): Failure | undefined {
  const missing = unavailable.filter(([, state]) => state === 'Missing').map(([name]) => name);
  const [first] = unavailable;
  if (missing.length > 0) {
    return permanent(
      'PolicyNotFound',
      `policy ${missing.join(', ')} is neither declared nor on the server: declare it, or correct the name`,
      ['spec', 'policies'],
    );
  }
  return first && transient('WaitingForPolicy', `waiting for policy ${first[0]}, which is ${first[1]}`);
}

export async function unavailablePolicies(
  wanted: string[],
  attached: string[],
  context: Context,
): Promise<Unavailable> {
  const unavailable: Unavailable = [];
  for (const name of wanted) {
    const declared = context.neighbours.declared('Policy', name);
    // A failed edit leaves the policy as it was, which is no reason to disturb those who have it.
    if (declared === 'Pending' || (declared === 'Failed' && !attached.includes(name)))
      unavailable.push([name, declared]);
    else if (!declared && !context.backend.capabilities.builtInPolicies.has(name)) {
      if (!(await identitiesOf(context.backend, 'users').readPolicy(name))) unavailable.push([name, 'Missing']);
    }
  }
  return unavailable;
}

/** By policy, the rights in it that a reviewer should know of. */
export type Sweeping = Map<string, string[]>;

const UNREAD = 'rights that could not be read, and so may be any';

/** Only of policies that someone is about to get, so it costs nothing at rest. A failed read is told, and holds up nothing. */
export async function sweepingAmong(policies: string[], { backend }: Context): Promise<Sweeping> {
  const sweeping: Sweeping = new Map();
  for (const name of policies) {
    try {
      const policy = backend.capabilities.builtInPolicies.get(name) ?? (await backend.identities?.readPolicy(name));
      sweeping.set(name, newSweepingRights(undefined, policy && asServerReads(policy, backend.capabilities)));
    } catch {
      sweeping.set(name, [UNREAD]);
    }
  }
  return sweeping;
}

export function widening(before: string[], after: string[], sweeping: Sweeping | undefined): string | undefined {
  const gained = after.filter((name) => !before.includes(name) && sweeping?.get(name)?.length);
  return gained.map((name) => `policy ${name} gives ${sweeping?.get(name)?.join(', ')}`).join('; ') || undefined;
}

/** If the server refuses a policy that is to be added, the others are still taken away. `changeTo` says who has them. */
export function attachment(
  changeTo: (policies: string[]) => RightsChange,
  before: string[],
  after: string[],
  attach: (backend: Backend, policies: string[]) => Promise<void>,
  name: Pick<Description, 'id' | 'label'> = { id: POLICIES },
): Action<ItemStatus>[] {
  if (equal(before, after)) return [];
  const kept = before.filter((policy) => after.includes(policy));
  return [
    {
      verb: 'update',
      ...name,
      before,
      after,
      protects: kept.length < before.length,
      otherwise: equal(kept, after) ? undefined : attachment(changeTo, before, kept, attach, name)[0],
      ends: { rights: changeTo(after) },
      run: ({ backend }) => attach(backend, after),
    },
  ];
}
