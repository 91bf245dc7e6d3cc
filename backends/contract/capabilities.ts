import { permanent, type Failure } from '../../failures/failure.ts';
import type { Path } from '../../schemas/validation/builders.ts';
import { EVERY_BUCKET } from '../../s3-documents/policy.ts';
import { elements } from '../../s3-documents/xml.ts';
import { asList, type JsonObject } from '../../schemas/values/json.ts';
import type { TierType } from '../../schemas/kinds/tier/tier.ts';
import type { KeyGrant } from './keyring.ts';
import type { Keys } from './backend.ts';
import type { BackendName } from '../../schemas/kinds/object-store/object-store.ts';
import { fitsAsPath } from '../object-names.ts';

/** What a spec can ask for that not every server has, as a refusal names it. */
export const FEATURES = [
  'service accounts',
  'short-lived keys',
  'grants by prefix',
  "limits on a key's locks",
  'bucket policies',
  'anonymous access',
  'versioning',
  'versioning exclusions',
  'object lock',
  'object tags',
  'default encryption',
  'quotas',
  'quotas on objects',
  'bucket tags',
  'a region for each bucket',
  'lifecycle rules',
  'lifecycle transitions',
  'several transitions in one rule',
  'lifecycle rules for old versions',
  'lifecycle filters by tag',
  'abortIncompleteMultipartUpload',
  'expiredObjectAllVersions',
  'delMarkerExpiration',
  'CORS rules',
  'websites',
  'aliases',
  'notifications',
  'replication',
] as const;
export type Feature = (typeof FEATURES)[number];

/** The oldest and the newest release that the contract suite has passed on. */
export interface TestedReleases {
  oldest: string;
  newest: string;
  /** Finds the release, as its first group, in the version that a server gives. */
  pattern: RegExp;
}

export interface Capabilities {
  name: BackendName;
  title: string;
  /** The backend stands for many kinds of server. Each lacks some of `supports`, and says so when it is asked for that. */
  isGeneric?: boolean;
  releases?: TestedReleases;
  /** Where each request may be billed: the least time between resyncs, unless the store sets another. */
  resyncMs?: number;
  /** How many keys of one resource may work at once, where the server allows fewer than our own limit. */
  keysAtOnce?: number;
  defaultRegion: string;
  /** Whether the root Secret holds a bearer token, and not an access key. */
  usesToken: boolean;
  /** A bucket's id is random, and so tells which server it is on. The server then needs no id of its own. */
  hasRandomBucketIds?: boolean;
  /** Of two conditional writes that replace the same object, the server is sure to refuse one. */
  comparesAndSwaps?: boolean;
  /** A policy's conditions on an object's tags do not hold for a copy from that object. */
  copiesIgnoreTagConditions?: boolean;
  /** Where a key that is brought must have a certain form, and its secret cannot change. */
  keyForm?: { takes(keys: Keys, versions: string[]): boolean; generate(): Keys };
  /** Whether a right to get or delete objects reaches their old versions too, unless that is denied. */
  rightsCoverVersions?: boolean;
  /** Whether a bucket's policy counts for signed requests too, and not only for anonymous ones. */
  bucketPoliciesBindKeys?: boolean;
  /** Where a policy may have no pattern but `s3:*`: the actions that it may name, each with MinIO's name for it. */
  s3Actions?: ReadonlyMap<string, string | undefined>;
  /** Whether, on every release, a disabled group takes all rights from its members. */
  disabledGroupsCutOff?: boolean;
  /** Whether a key's statement with the action `*` counts for every resource, whichever it names. */
  starIgnoresResource?: boolean;
  supports: readonly Feature[];
  /** Whether a key that may write may also delete, so that Read with Write is ReadWrite. */
  writeDeletes: boolean;
  /** Whether a key that may delete can erase versions whatever its policy says, in a bucket without object lock. */
  forceDeletes?: boolean;
  /** Whether a key that may set retention can shorten a Governance lock, without the right to bypass it. */
  shortensGovernance?: boolean;
  /** What its CORS rules must have to work in a browser, beyond what S3 asks. */
  corsNeeds?: readonly ('one origin in each rule' | 'lower-case headers' | 'whole names of headers')[];
  /** Whether, on these versions, a key whose locks have a limit is refused every change to an object's lock. */
  cannotExtendLimitedLocks?(versions: string[]): boolean;
  /** Whether the policy of one key has room for all these grants. */
  takesGrants(grants: KeyGrant[], isServiceAccount: boolean): boolean;
  tierTypes: readonly TierType[];
  /** By name, as the server comes with them. */
  builtInPolicies: ReadonlyMap<string, JsonObject>;
  /** False for a name that the server refuses, or would store as another. */
  takesObjectName(key: string): boolean;
  /** Whether its lists leave out `a/b` while there is an object `a`. */
  hidesNestedObjects: boolean;
  /** Whether a write can name its version's id and date, and is refused if its If-Match or If-None-Match fails. */
  keepsVersionIds?: boolean;
  /** Whether a name that ends in a slash is only a folder, with no bytes, metadata or versions. */
  hasBareFolders?: boolean;
  /** Whether an object loses its Content-Type when a retention or a legal hold is put on it. */
  locksResetType?: boolean;
}

/** A stored format: how one server falls short of its kind's capabilities. */
export interface Lacks {
  features: Feature[];
  /** The server takes only object names that are fit for a path on disk. */
  oddNames: boolean;
  nestedObjects: boolean;
  /** An object whose name ends in a slash is only a folder there, and keeps no metadata. */
  folders: boolean;
  /** The server changes an object name that has a backslash. Missing if that was not tried. */
  backslashes?: boolean;
  locksResetType?: boolean;
}

export function without(
  capabilities: Capabilities,
  { features, oddNames, nestedObjects, folders, backslashes, locksResetType }: Lacks,
): Capabilities {
  return {
    ...capabilities,
    supports: capabilities.supports.filter((feature) => !features.includes(feature)),
    takesObjectName: (key) =>
      (oddNames ? fitsAsPath(key) : capabilities.takesObjectName(key)) && !(backslashes && key.includes('\\')),
    hasBareFolders: folders,
    locksResetType,
    hidesNestedObjects: nestedObjects,
  };
}

export function unsupported({ title }: Capabilities, what: string, path?: Path): Failure {
  return permanent('Unsupported', `${title} does not support ${what}: remove it, or use another backend`, path);
}

export function demand(capabilities: Capabilities, feature: Feature, path?: Path): void {
  if (!capabilities.supports.includes(feature)) throw unsupported(capabilities, feature, path);
}

/** A key's policy, respelt so that any server reads it as this server does. `only`: the one effect to respell. */
export function asServerReads(policy: JsonObject, { starIgnoresResource }: Capabilities, only?: 'Deny'): JsonObject {
  const isEverywhere = ({ Action, Effect }: JsonObject): boolean =>
    asList(Action).includes('*') && (only ?? Effect) === Effect;
  const statements = elements(policy, 'Statement');
  if (!starIgnoresResource || !statements.some(isEverywhere)) return policy;
  const everywhere = ({ NotResource: _ignored, ...statement }: JsonObject): JsonObject => ({
    ...statement,
    Resource: [EVERY_BUCKET],
  });
  return {
    ...policy,
    Statement: statements.map((statement) => (isEverywhere(statement) ? everywhere(statement) : statement)),
  };
}

/** A key's policy, spelt so that on this server it allows no more than it says. */
export function asAuthorMeans(policy: JsonObject, { starIgnoresResource }: Capabilities): JsonObject {
  const isForAll = ({ Resource, NotResource }: JsonObject): boolean =>
    (Resource ?? NotResource) === undefined || asList(Resource).some((arn) => arn === '*' || arn === EVERY_BUCKET);
  const reachesFurther = (statement: JsonObject): boolean =>
    statement.Effect === 'Allow' && asList(statement.Action).includes('*') && !isForAll(statement);
  const statements = elements(policy, 'Statement');
  if (!starIgnoresResource || !statements.some(reachesFurther)) return policy;
  return {
    ...policy,
    Statement: statements.map((one) => (reachesFurther(one) ? { ...one, Action: ['s3:*'] } : one)),
  };
}
