import { list, oneOf, optional } from '../../validation/builders.ts';

/** The promises that some servers cannot keep. By name, what a store gives once the platform team accepts that. */
export const RISKS = {
  CrossBucketCopy: "other namespaces get keys, though a key can get past its policy and copy another bucket's objects",
  DeleteTakesObjects: 'deleting a bucket that was seen to be empty also deletes an object that has just arrived',
  ForceDelete: 'a key with keepVersions can erase every version by a forced delete, in a bucket without object lock',
  ShortenGovernance: 'a key with lockObjects and without keepVersions can shorten a Governance lock, and then delete',
  WriteDeletes: 'a key with Write can also delete objects',
} as const;

export type Risk = keyof typeof RISKS;
const RISK_NAMES = Object.keys(RISKS) as Risk[];

export const acceptRisks = optional(
  list(
    'Promises that the server cannot keep, and that the store makes all the same. Without its name here, each is refused.',
    oneOf('A risk.', RISK_NAMES),
    16,
  ),
);

export const describeRisk = (risk: Risk): string => `${risk} is accepted: ${RISKS[risk]}`;
