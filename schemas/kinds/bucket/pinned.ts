import { list, oneOf } from '../../validation/builders.ts';

/** The settings that a spec has no other way to rule out. */
export const PINNABLE = [
  'versioningExclusions',
  'objectLockConfiguration',
  'encryption',
  'quota',
  'quota.objects',
  'tags',
  'cors',
  'website',
  'aliases',
  'notifications',
  'replication',
] as const;

export const Pinned = list(
  "Settings that are exactly as written: what the spec leaves out of them is taken off, whoever set it. For the store's own namespace.",
  oneOf('A field of the bucket.', PINNABLE),
  PINNABLE.length,
);
