import { withIdleRule, withoutIdleRule } from '../../s3-documents/idle-rule.ts';
import { joinMoves, markedIfUnsafe, splitMoves } from '../../s3-documents/smallest-objects.ts';
import type { LifecycleRule } from '../../schemas/kinds/bucket/lifecycle.ts';
import { unlessEmpty } from '../../schemas/values/lists.ts';
import type { SettingAccess } from '../contract/backend.ts';

/**
 * Hides two workarounds from callers: transitions are stored as rules of their own (`smallest-objects.ts`), and a write
 * that leaves no rule for the scanner adds one that does nothing (`idle-rule.ts`).
 */
export function asRustfsNeeds(plain: SettingAccess<LifecycleRule[]>): SettingAccess<LifecycleRule[]> {
  return {
    read: async (bucket) => unlessEmpty(joinMoves(withoutIdleRule((await plain.read(bucket)) ?? []), markedIfUnsafe)),
    write: (bucket, rules = []) => plain.write(bucket, withIdleRule(splitMoves(rules))),
  };
}
