import type { Bucket } from '../../../schemas/kinds/bucket/bucket.ts';
import type { Access, Protections } from '../../../schemas/keys/keys.ts';
import { includesAccess } from '../../../backends/grant-sets.ts';

type Consent = NonNullable<Bucket['spec']['sharedWith']>[number];

function consentsFor({ spec }: Bucket, namespace: string, level: Access): Consent[] {
  const given = spec.sharedWith?.filter((consent) => consent.namespace === namespace) ?? [];
  return given.filter((consent) => includesAccess(consent.access, level));
}

/** How much of `access` a Bucket gives another namespace. Consents add up to their union, and no more. */
export function sharedAccess(bucket: Bucket, namespace: string, access: Access): Access[] {
  const isGiven = (level: Access): boolean => consentsFor(bucket, namespace, level).length > 0;
  if (isGiven(access)) return [access];
  return access === 'ReadWrite' ? (['Read', 'Write'] as const).filter(isGiven) : [];
}

/** The protections that another namespace's grant gets. keepVersions holds if any consent to write has it. */
export function sharedProtections(bucket: Bucket, namespace: string, asked: Protections): Protections {
  const writing = consentsFor(bucket, namespace, 'Write');
  return {
    keepVersions: asked.keepVersions === true || writing.some(({ keepVersions }) => keepVersions),
    lockObjects: asked.lockObjects && writing.some(({ lockObjects }) => lockObjects),
  };
}
