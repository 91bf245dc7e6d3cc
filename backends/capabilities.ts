import type { Path } from '../schemas/builders.ts';
import type { BackendName } from '../schemas/object-store.ts';
import { TIER_TYPES, type TierType } from '../schemas/tier.ts';
import { permanent, type Failure } from '../failures/failure.ts';
import type { JsonObject } from '../schemas/json.ts';
import { MINIO_POLICIES } from './minio/policies.ts';
import { RUSTFS_POLICIES } from './rustfs/policies.ts';

export const FEATURES = [
  'tiers',
  'policies',
  'users',
  'bucket policies',
  'anonymous access',
  'versioning',
  'object lock',
  'default encryption',
  'bucket tags',
  'a region for each bucket',
  'lifecycle transitions',
  'several transitions in one rule',
  'lifecycle rules for old versions',
  'lifecycle filters by tag',
  'abortIncompleteMultipartUpload',
] as const;
export type Feature = (typeof FEATURES)[number];

export interface Capabilities {
  title: string;
  defaultRegion: string;
  /** Whether the root Secret holds a bearer token, and not an access key. */
  usesToken: boolean;
  lacks: readonly Feature[];
  tierTypes: readonly TierType[];
  /** By name, as the server comes with them. */
  builtInPolicies: ReadonlyMap<string, JsonObject>;
}

export const CAPABILITIES: Record<BackendName, Capabilities> = {
  rustfs: {
    title: 'RustFS',
    defaultRegion: 'us-east-1',
    usesToken: false,
    lacks: [],
    tierTypes: TIER_TYPES,
    builtInPolicies: RUSTFS_POLICIES,
  },
  minio: {
    title: 'MinIO',
    defaultRegion: 'us-east-1',
    usesToken: false,
    lacks: ['several transitions in one rule', 'abortIncompleteMultipartUpload'],
    tierTypes: ['s3', 'minio', 'azure', 'gcs'],
    builtInPolicies: MINIO_POLICIES,
  },
  garage: {
    title: 'Garage',
    defaultRegion: 'garage',
    usesToken: true,
    lacks: FEATURES.filter((feature) => feature !== 'abortIncompleteMultipartUpload'),
    tierTypes: [],
    builtInPolicies: new Map(),
  },
};

export function unsupported({ title }: Capabilities, what: string, path?: Path): Failure {
  return permanent('Unsupported', `${title} does not support ${what}: remove it, or use another backend`, path);
}

export function demand(capabilities: Capabilities, feature: Feature, path?: Path): void {
  if (capabilities.lacks.includes(feature)) throw unsupported(capabilities, feature, path);
}
