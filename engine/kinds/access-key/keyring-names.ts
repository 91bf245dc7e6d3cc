import { createHash } from 'node:crypto';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';

/** A stored format. `cluster`: its id, or else the uid of its kube-system. */
export function keyringNameOf(resourceKey: string, cluster: string): string {
  const digest = createHash('sha256').update(`tenantry.dev/accesskey/${resourceKey}/${cluster}`).digest('hex');
  return `${RESERVED_NAME_PREFIX}a.${digest.slice(0, 32)}`;
}

/** The keyring of `apply` without a cluster id. Up to version 0.2, every cluster without an id had it too. */
export const commonKeyringOf = (resourceKey: string): string => keyringNameOf(resourceKey, '');
