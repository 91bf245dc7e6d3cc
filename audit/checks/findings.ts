import type { Backend } from '../../backends/contract/backend.ts';
import type { Declared } from './declared.ts';
import type { TierUses } from '../../engine/keys/tiers/tier-keys.ts';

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
  ...(['Bucket', 'User', 'Group', 'Policy', 'AccessKey', 'Tier', 'EventTarget'] as const),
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
  /** Those that the audited resources are, or may be, in. */
  clusterIds: string[];
  /** The declared tiers whose remote is this server. */
  tiers: TierUses;
  maxKeyAgeMs: number;
  parallelism: number;
  now: Date;
}

const TEAMS_MAY_HAVE_IT = "If it is a team's, audit with --cluster";

/** For something that a worker made. */
export const orATeams = ({ isOfCluster }: Audit): string => (isOfCluster ? '' : `. ${TEAMS_MAY_HAVE_IT}`);
