import type { Backend } from '../../backends/contract/backend.ts';
import type { Declared } from './declared.ts';
import type { TierUses } from '../../engine/keys/of-tiers/tier-keys.ts';

/** Files of accepted findings name these, so they never change. */
export const CHECKS = [
  'public-write',
  'public-read',
  'website',
  'tier-remote',
  'admin-rights',
  'root-key',
  'all-buckets',
  'replication',
  'retained',
  'old-key',
  'undeclared',
] as const;
export type Check = (typeof CHECKS)[number];

export const FINDING_KINDS = [
  'Bucket',
  'User',
  'Group',
  'Policy',
  'AccessKey',
  'Tier',
  'EventTarget',
  'IdentityProvider',
  'AdminToken',
] as const;
export type FindingKind = (typeof FINDING_KINDS)[number];

export interface Finding {
  check: Check;
  kind: FindingKind;
  /** As the server calls it. */
  name: string;
  /** What was found, and what to do. */
  message: string;
  /** For replication, where to. */
  destination?: string;
}

export interface Audit {
  backend: Backend;
  declared: Declared;
  /** All of a cluster's resources are known, and not only those of some files. */
  isOfCluster: boolean;
  /** The clusters that the audited resources are in, or may be in. */
  clusterIds: string[];
  /** The declared tiers whose remote is this server. */
  tiers: TierUses;
  maxKeyAgeMs: number;
  parallelism: number;
  now: Date;
}

/** Ends the message about something that a worker made, which a team may declare outside the files. */
export const hintAboutTeams = ({ isOfCluster }: Audit): string =>
  isOfCluster ? '' : ". If it is a team's, audit with --cluster";

export const DECLARE_IT = 'add it with adopt: true, as tenantry import shows it, or remove it';
export const IS_IN_VARIABLES = "it is in the server's environment, so remove it there or accept this";
