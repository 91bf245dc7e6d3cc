import { claimedBuckets } from './manifests/claims.ts';
import type { Manifests } from './manifests/manifests.ts';
import { Workspace } from './workspace.ts';

/** All that can be said of some files without a cluster or a server. A claim is checked as the Bucket that it becomes. */
export async function checkFiles(
  manifests: Manifests,
): Promise<{ errors: string[]; warnings: string[]; count: number }> {
  const claimed = claimedBuckets(manifests);
  const resources = [...manifests.resources, ...claimed.buckets];
  const { errors, warnings } = await Workspace.of({ ...manifests, resources }, { partial: true });
  return {
    errors: [...errors, ...claimed.errors],
    warnings: [...warnings, ...claimed.warnings],
    count: manifests.resources.length + claimed.checked,
  };
}
