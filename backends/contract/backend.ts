import type { Failure } from '../../failures/failure.ts';
import type { Encryption, Retention, VersioningExclusions } from '../../schemas/kinds/bucket/bucket.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import type { LifecycleRule } from '../../schemas/kinds/bucket/lifecycle.ts';
import type { Capabilities, Lacks } from './capabilities.ts';
import type { PoolApi } from './pools.ts';
import type { ForeignKey, GeneratedKeys, KeyOwner, Keyring, KeyTrial } from './keyring.ts';
import type { CorsRule, Website } from '../../schemas/kinds/bucket/browser-access.ts';
import type { Notification } from '../../schemas/kinds/bucket/notifications.ts';
import type { IdentityProviderApi, LdapApi } from './sign-in.ts';
import type { AuditTargetApi, EventTargetApi } from './events.ts';
import type { Backlog, Replica } from './replication.ts';
import type { BucketObjects, ExportedKey, ObjectCount } from './objects.ts';
import type { Wanted } from './bulk.ts';
import type { TierApi } from './tiers.ts';
import type { DirectoryApi } from './directory.ts';

/** An access key. A Garage token and a GCS credentials file are a `secretKey` alone. */
export interface Keys {
  accessKey: string;
  secretKey: string;
}

export interface TemporaryKeys extends Keys {
  sessionToken: string;
}

export interface Size {
  bytes: number;
  objects: number;
}

export interface UserFacts {
  enabled: boolean;
  policies: string[];
  /** Left out when there are none. */
  groups?: string[];
}

export interface IdentityApi {
  listPolicies(): Promise<Map<string, JsonObject>>;
  readPolicy(name: string): Promise<JsonObject | undefined>;
  writePolicy(name: string, policy: JsonObject): Promise<void>;
  removePolicy(name: string): Promise<void>;
  listUsers(): Promise<Map<string, UserFacts>>;
  readUser(accessKey: string): Promise<UserFacts | undefined>;
  keyWorks(keys: Keys): Promise<boolean>;
  writeUser(keys: Keys, enabled?: boolean): Promise<void>;
  attachPolicies(accessKey: string, policies: string[]): Promise<void>;
  /** The access keys of the user's service accounts. The server deletes those with the user. */
  serviceAccountsOf(accessKey: string): Promise<string[]>;
  /** The user's service accounts stop and start with it, and nothing is lost. */
  setUserEnabled(accessKey: string, enabled: boolean): Promise<void>;
  removeUser(accessKey: string): Promise<void>;
}

export interface GroupFacts {
  enabled: boolean;
  members: string[];
  policies: string[];
}

export interface GroupApi {
  list(): Promise<string[]>;
  read(group: string): Promise<GroupFacts | undefined>;
  create(group: string): Promise<void>;
  setMembership(group: string, accessKeys: string[], areMembers: boolean): Promise<void>;
  attachPolicies(group: string, policies: string[]): Promise<void>;
  setEnabled(group: string, enabled: boolean): Promise<void>;
  /** Only for a group that has no members. */
  remove(group: string): Promise<void>;
}

export interface FoundBucket {
  id: string;
  /** What S3 clients call the bucket. Garage allows several names, or none. */
  names: string[];
  marks: string[];
}

/** Each reads as undefined when it is not set, and writing undefined takes it off. */
export interface BucketSettings {
  policy: JsonObject;
  versioning: VersioningExclusions;
  retention: Retention;
  encryption: Encryption;
  quota: number;
  objectQuota: number;
  /** Without the owner mark, which a write of the tags keeps. */
  tags: Record<string, string>;
  lifecycle: LifecycleRule[];
  cors: CorsRule[];
  website: Website;
  /** The bucket's names besides the one that it was asked for by. */
  aliases: string[];
  notifications: Notification[];
  replication: Replica[];
}

export type Setting = keyof BucketSettings;

/**
 * The code of a read that failed only because no key may read the setting yet. Writing the setting gives a key that right.
 */
export const NO_READER = 'NoReader';

export interface SettingAccess<T> {
  /** `found` is the bucket as it was looked up a moment ago, which on some servers saves a call. */
  read(bucket: string, found?: FoundBucket): Promise<T | undefined>;
  /** Why a value that the server has stored has no effect. */
  whyIdle?(bucket: string, value: T): Promise<Failure | undefined>;
  /** Why the bucket gives more access than `value` does. */
  whyWider?(bucket: string, value: T | undefined): Promise<Failure | undefined>;
  /** The value that was read, less the defaults that the server fills in where `declared` says nothing. */
  withoutDefaults?(shown: T, declared: unknown): T | undefined;
  /** The parts of the setting that no spec can express, in words. */
  extrasOf?(bucket: string, value: T | undefined): Promise<string[]>;
  /** `seen` is what `value` was worked out from, so that what others have changed since can be kept. */
  write(bucket: string, value: T | undefined, seen?: T): Promise<void>;
  /**
   * For a setting whose `write` sends nothing if a read shows the value: sends it all the same, since that read may be old.
   */
  rewrite?(bucket: string, value: T | undefined): Promise<void>;
}

export type SettingsApi = { [S in Setting]?: SettingAccess<BucketSettings[S]> };

export interface NewBucket {
  name: string;
  mark?: string;
  region?: string;
  objectLock?: boolean;
}

/** The code of a search that found the name taken by another account's bucket. */
export const NAME_TAKEN = 'NameTaken';

/** The way to take away what `unsignedRightsOf` finds. */
export const CLOSE_UNSIGNED = "take the rights to it from the server's user anonymous, in IAM or in its configuration";

export interface BucketApi {
  list(): Promise<string[]>;
  /** Only in a bulk read: also lists the buckets that the export has, and that the root key may not list. */
  listAll?(): Promise<string[]>;
  /** Only in a bulk read: whether the server gave an export. */
  isExported?(): Promise<boolean>;
  /** Only on a server where a grant must name each bucket. */
  listWithIds?(): Promise<{ name: string; id: string }[]>;
  findByName(name: string): Promise<FoundBucket | undefined>;
  findById(id: string): Promise<FoundBucket | undefined>;
  /** A bucket whose mark cannot be read is skipped, unless `couldBearIt` holds for its name: then the search fails. */
  findByMark(mark: string, couldBearIt?: (name: string) => boolean): Promise<FoundBucket | undefined>;
  /** When the bucket was created. Undefined if it holds any object. */
  emptySince(bucket: FoundBucket): Promise<Date | undefined>;
  /** Reads the marks ahead of the first `findByMark`, if the server gives an export. */
  learnMarks?(): Promise<void>;
  /** Drops what is remembered about marks, after another cluster may have written some. */
  forgetMarks(): void;
  /** A server that can mark a bucket as it creates it does so. Resolves to its id. */
  create(bucket: NewBucket): Promise<string>;
  addName(bucket: FoundBucket, name: string): Promise<void>;
  /** Does nothing if the bucket has this mark, and fails as stale if it has another. */
  addMark(name: string, mark: string): Promise<void>;
  /** The bucket is never without a mark meanwhile. Fails as stale if it has any mark but `from` and `to`. */
  replaceMark(bucket: FoundBucket, from: string, to: string): Promise<void>;
  hasObjectLock(name: string): Promise<boolean>;
  /** A bucket with suspended versioning still has its old versions, though its setting reads as off. */
  hasSuspendedVersioning?(name: string): Promise<boolean>;
  /** On a server with ACLs: what the bucket's ACL gives to others than its owner, as statements of a bucket policy. */
  aclOf?(name: string): Promise<JsonObject[]>;
  /** What the server itself lets unsigned requests do to the bucket beyond its `policy`, as statements of a policy. */
  unsignedRightsOf?(name: string, policy: JsonObject | undefined): Promise<JsonObject[]>;
  /**
   * Whether the server would delete the bucket with an object that arrived after our look. It may write, to find out.
   * It fails as `remove` does for a bucket that holds objects.
   */
  wouldDeleteObjects?(bucket: FoundBucket): Promise<boolean>;
  /** Never forces. */
  remove(bucket: FoundBucket): Promise<void>;
}

export interface StoredRecord {
  text: string;
  version: string;
  /** In a bucket that keeps versions. */
  versionId?: string;
  /** How long ago it was written, by the server's own clock, to within a second. */
  ageMs?: number;
}

/** Values that can be read and changed only by an administrator, and not by every key that may write objects. */
export interface SealApi {
  /** Undefined if no value was written, and empty text on a server that cannot keep one. */
  read(name: string): Promise<string | undefined>;
  write(name: string, value: string): Promise<void>;
  /** The server keeps one value for all names. */
  isShared?: boolean;
  /** The rights that the root key needs for these calls, in words. */
  rights: string;
}

/**
 * Small texts in a bucket of ours. `read` and `write` are for a text that several writers share, by default the heartbeat.
 */
export interface RecordApi {
  read(bucket: string, key?: string): Promise<StoredRecord | undefined>;
  /**
   * Fails as stale if the record is no longer `replaces`, on servers that can tell. `lastCheck` runs just before the
   * request is sent, and may throw to stop it. Resolves to what is stored now, if the reply says.
   */
  write(
    bucket: string,
    text: string,
    replaces: StoredRecord | undefined,
    lastCheck?: () => void,
    key?: string,
  ): Promise<StoredRecord | undefined>;
  /** The keys that start with `prefix`. */
  list(bucket: string, prefix: string): Promise<string[]>;
  get(bucket: string, key: string): Promise<string | undefined>;
  /** `mayBeFirst`: the bucket may not exist yet. */
  put(bucket: string, key: string, text: string, mayBeFirst: boolean): Promise<void>;
  remove(bucket: string, key: string): Promise<void>;
}

/** A server. What it cannot do is missing here, and in `capabilities`. */
export interface Backend {
  capabilities: Capabilities;
  endpoint: string;
  region: string;
  hostStyle?: boolean;
  publicEndpoint?: string;
  /** The CA that is trusted for it, as PEM. */
  ca?: string;
  /** Throws unless the server is up, is of this kind, and takes the root key. */
  check(): Promise<void>;
  /** An id that is the same under any address of the server. Undefined if the root key may not ask. */
  serverId?(): Promise<string | undefined>;
  /** Where many accounts share one server: the account of the root key. */
  account?(): Promise<string>;
  /** The distinct versions that its servers report. Empty if the root key may not ask. */
  versions?(): Promise<string[]>;
  /** Whether its users and groups are those of an LDAP directory, so that it makes none of its own. */
  usesLdap?(): Promise<boolean>;
  /** For a generic backend: finds out, in a bucket of our own, which of `capabilities` this server lacks. */
  findLacks?(): Promise<Lacks>;
  rootAccessKey(): Promise<string>;
  buckets: BucketApi;
  settings: SettingsApi;
  /**
   * By bucket id, as the server last counted them. It may tell of other buckets too, and leaves out those not counted yet.
   */
  bucketSizes?(ids: string[]): Promise<Map<string, Size>>;
  /** Undefined while the server has not counted that bucket. */
  objectCount?(bucket: string): Promise<ObjectCount | undefined>;
  /** For a server that `hidesNestedObjects`: whether its counts come to include them. */
  countsHiddenObjects?(): Promise<boolean>;
  /** For a server that refuses uploads under a quota until it has measured the bucket. */
  hasMeasured?(bucket: string): Promise<boolean>;
  /** With `parent`, its keys are service accounts of that user. */
  keyring?(owner: KeyOwner, parent?: string): Keyring;
  keyTrial?: KeyTrial;
  /** Where a key cannot be brought: makes a key with no rights, which an AccessKey can then take. */
  createKey?(label: string): Promise<Keys>;
  /**
   * A temporary key that has, at each moment, the rights of `keys`, within any `policy`. It lasts for `seconds` or more. On
   * a server without this call, short-lived keys are keys that expire.
   */
  assumeRole?(keys: Keys, seconds: number, policy?: string): Promise<TemporaryKeys>;
  /** Every key that a keyring made, for any cluster. Service accounts are looked for only under the users in `parents`. */
  generatedKeys?(parents: string[]): Promise<GeneratedKeys>;
  foreignKeys?(): Promise<ForeignKey[]>;
  /** By access key, with their secrets where the server gives them. */
  exportKeys?(): Promise<Map<string, ExportedKey>>;
  /** Who has access besides the users. It is most complete in a bulk read of everything. */
  directory?: DirectoryApi;
  /**
   * Parts of a backend that answer from a few large reads, each made when first needed and then kept. They ask the server
   * about whatever those reads lack, and cannot write.
   */
  bulkReads?(wanted: () => Wanted): Partial<Backend>;
  /** Undefined if no key may read the bucket. Only with `toWrite` may a key be given that right. */
  objectsOf(bucket: string, toWrite: boolean): Promise<BucketObjects | undefined>;
  records: RecordApi;
  /** Missing where only an administrator can let a key write to a bucket of ours. */
  seals?: SealApi;
  tiers?: TierApi;
  /** Objects that the answering server failed to move to any tier, since it started. */
  failedTransitions?(): Promise<number | undefined>;
  eventTargets?: EventTargetApi;
  auditTargets?: AuditTargetApi;
  identityProviders?: IdentityProviderApi;
  ldap?: LdapApi;
  replicationBacklog?(bucket: string): Promise<Backlog>;
  identities?: IdentityApi;
  groups?: GroupApi;
  pools?: PoolApi;
}
