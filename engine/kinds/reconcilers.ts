import type { Item, ItemKind } from '../../schemas/kinds/items.ts';
import { bucketReconciler } from './bucket/bucket.ts';
import { policyReconciler } from './policy/policy.ts';
import type { Reconciler } from '../loop/reconciler.ts';
import type { TeamRules } from '../tenancy/team-rules.ts';
import { tierReconciler } from './tier/tier.ts';
import { userReconciler } from './user/user.ts';
import { accessKeyReconciler } from './access-key/access-key.ts';
import { groupReconciler } from './group/group.ts';
import { eventTargetReconciler } from './event-target/event-target.ts';
import { identityProviderReconciler } from './identity-provider/identity-provider.ts';
import { withLdap } from './ldap-entry/with-ldap.ts';
import { closedField } from '../tenancy/sharing.ts';

export const RECONCILERS: Record<ItemKind, Reconciler> = {
  Tier: tierReconciler,
  EventTarget: eventTargetReconciler,
  Policy: policyReconciler,
  User: withLdap('User', userReconciler),
  Group: withLdap('Group', groupReconciler),
  IdentityProvider: identityProviderReconciler,
  Bucket: bucketReconciler,
  AccessKey: accessKeyReconciler,
};

export function reconcilerOf({ kind }: Item): Reconciler {
  return RECONCILERS[kind];
}

const CLOSED: TeamRules<Item> = {
  exceeds: (item, permission) => closedField(item, permission, []),
  demands: () => [],
};

export function teamRulesOf(item: Item): TeamRules<Item> {
  const { forTeams } = reconcilerOf(item);
  return forTeams === 'closed' ? CLOSED : forTeams;
}

/** Whether deleting the resource must wait for the engine. */
export function needsFinalizer(item: Item): boolean {
  const reconciler = reconcilerOf(item);
  return (reconciler.removal.toRemove(item) ?? reconciler.removal.toClose?.(item)) !== undefined;
}
