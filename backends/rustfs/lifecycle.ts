import { withIdleRule, withoutIdleRule } from '../../s3-documents/idle-rule.ts';
import { joinMoves, markedIfUnsafe, splitMoves } from '../../s3-documents/smallest-objects.ts';
import type { LifecycleRule } from '../../schemas/kinds/bucket/lifecycle.ts';
import { unlessEmpty } from '../../schemas/values/lists.ts';
import type { SettingAccess } from '../contract/backend.ts';

/**
 * Callers see each rule whole, while the server has its transitions apart, with a least size. Nor do they see the rule
 * that stands in for none.
 */
export function asRustfsNeeds(plain: SettingAccess<LifecycleRule[]>): SettingAccess<LifecycleRule[]> {
  return {
    read: async (bucket) => unlessEmpty(joinMoves(withoutIdleRule((await plain.read(bucket)) ?? []), markedIfUnsafe)),
    write: (bucket, rules = []) => plain.write(bucket, withIdleRule(splitMoves(rules))),
  };
}
