import { createHash } from 'node:crypto';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';

// Everything here is a stored format: it decides which data a Bucket finds.

const sha256 = (text: string): string => createHash('sha256').update(text).digest('hex');

export function suffixedName(name: string, uid: string): string {
  return `${name}-${sha256(uid).slice(0, 16)}`;
}

export function isSuffixed(name: string): boolean {
  return /-[0-9a-f]{16}$/.test(name);
}

/** The owner mark, less the cluster id at its end. */
export function markStem(namespace: string, name: string): string {
  return `${RESERVED_NAME_PREFIX}o.${sha256(`tenantry.dev/bucket/${namespace}/${name}`).slice(0, 32)}.`;
}

export function ownerMark(namespace: string, name: string, clusterId: string): string {
  return markStem(namespace, name) + clusterId;
}

/** In place of a cluster id, which it cannot be: the bucket is that Bucket's, and its objects are still being copied. */
export const IN_TRANSIT = 'in.transit';

export const stemOfMark = (mark: string): string => mark.slice(0, markStem('', '').length);
