import { joinMoves, markedIfUnsafe, splitMoves } from '../../s3-documents/smallest-objects.ts';
import type { LifecycleRule } from '../../schemas/kinds/bucket/lifecycle.ts';
import type { SettingAccess } from '../contract/backend.ts';

/** Callers see each rule whole, while the server has its transitions apart, with a least size. */
export function keepingSmallestBack(plain: SettingAccess<LifecycleRule[]>): SettingAccess<LifecycleRule[]> {
  return {
    async read(bucket) {
      const stored = await plain.read(bucket);
      return stored && joinMoves(stored, markedIfUnsafe);
    },
    write: (bucket, rules) => plain.write(bucket, rules && splitMoves(rules)),
  };
}
