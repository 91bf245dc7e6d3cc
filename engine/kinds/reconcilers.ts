import type { Item, ItemKind } from '../../schemas/items/all.ts';
import { bucketReconciler } from './bucket/bucket.ts';
import { policyReconciler } from './policy/policy.ts';
import type { Reconciler } from '../reconciler.ts';
import { tierReconciler } from './tier/tier.ts';
import { userReconciler } from './user/user.ts';

export const RECONCILERS: Record<ItemKind, Reconciler> = {
  Tier: tierReconciler,
  Policy: policyReconciler,
  User: userReconciler,
  Bucket: bucketReconciler,
};

export function reconcilerOf({ kind }: Item): Reconciler {
  return RECONCILERS[kind as ItemKind];
}
