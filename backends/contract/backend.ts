import type { Failure } from '../../failures/failure.ts';
import type { Encryption, Retention, VersioningExclusions } from '../../schemas/kinds/bucket/bucket.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import type { LifecycleRule } from '../../schemas/kinds/bucket/lifecycle.ts';
import type { Capabilities, Lacks } from './capabilities.ts';
import type { PoolApi } from './pools.ts';
import type { ForeignKey, GeneratedKeys, KeyOwner, Keyring, KeyTrial } from './keyring.ts';
import type { CorsRule, Website } from '../../schemas/kinds/bucket/browser-access.ts';
import type { Notification } from '../../schemas/kinds/bucket/notifications.ts';
import type { EventTargetApi } from './events.ts';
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
  /** Their access keys. The server deletes them with the user. */
  serviceAccountsOf(accessKey: string): Promise<string[]>;
  /** Its service accounts stop and start with it, and nothing is lost. */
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
  /** Only one that has no members. */
  remove(group: string): Promise<void>;
}

export interface FoundBucket {
  id: string;
  /** What S3 clients call it. Garage allows several names, or none. */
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
  /** Without the owner mark, which survives a write. */
  tags: Record<string, string>;
  lifecycle: LifecycleRule[];
  cors: CorsRule[];
  website: Website;
  /** Besides the name that it is asked for by. */
  aliases: string[];
  notifications: Notification[];
  replication: Replica[];
}

export type Setting = keyof BucketSettings;

/** The code of a read that failed only because no key may read yet. A write lets one. */
export const NO_READER = 'NoReader';

export interface SettingAccess<T> {
  /** `found` is the bucket as it was looked up a moment ago, which on some servers saves a call. */
  read(bucket: string, found?: FoundBucket): Promise<T | undefined>;
  /** Why a value that the server has does nothing there. */
  whyIdle?(bucket: string, value: T): Promise<Failure | undefined>;
  /** Why the bucket gives more access than `value` does. */
  whyWider?(bucket: string, value: T | undefined): Promise<Failure | undefined>;
  /** What it shows, less what the server fills in where `declared` is silent. */
  withoutDefaults?(shown: T, declared: unknown): T | undefined;
  /** What the bucket has of it that no spec can express, in words. */
  extrasOf?(bucket: string, value: T | undefined): Promise<string[]>;
  /** `seen` is what `value` was worked out from, so that what others have changed since can be kept. */
  write(bucket: string, value: T | undefined, seen?: T): Promise<void>;
  /** Where `write` sends nothing if a read shows the value: sends it all the same, since that read may be an old one. */
  rewrite?(bucket: string, value: T | undefined): Promise<void>;
}

export type SettingsApi = { [S in Setting]?: SettingAccess<BucketSettings[S]> };

export interface NewBucket {
  name: string;
  mark?: string;
  region?: string;
  objectLock?: boolean;
}

/** The code of a search that came upon another account's bucket. */
export const NAME_TAKEN = 'NameTaken';

/** The way to take away what `unsignedRightsOf` finds. */
export const CLOSE_UNSIGNED = "take the rights to it from the server's user anonymous, in IAM or in its configuration";

export interface BucketApi {
  list(): Promise<string[]>;
  /** In a bulk read: with those that the export has, and that the root key may not list. */
  listAll?(): Promise<string[]>;
  /** In a bulk read: whether there is such an export. */
  isExported?(): Promise<boolean>;
  /** Only on a server where a grant must name each bucket. */
  listWithIds?(): Promise<{ name: string; id: string }[]>;
  findByName(name: string): Promise<FoundBucket | undefined>;
  findById(id: string): Promise<FoundBucket | undefined>;
  /** A bucket whose mark cannot be read is passed over, unless `couldBearIt`. */
  findByMark(mark: string, couldBearIt?: (name: string) => boolean): Promise<FoundBucket | undefined>;
  /** When it was created, if it has never held anything that is still there. */
  emptySince(bucket: FoundBucket): Promise<Date | undefined>;
  /** Drops what is remembered about marks, after another cluster may have written some. */
  forgetMarks(): void;
  /** A server that can mark a bucket as it creates it does so. Resolves to its id. */
  create(bucket: NewBucket): Promise<string>;
  addName(bucket: FoundBucket, name: string): Promise<void>;
  /** Does nothing if the bucket has this mark, and fails as stale if it has another. */
  addMark(name: string, mark: string): Promise<void>;
  /** The bucket is never without a mark meanwhile. Fails as stale if it has any but these two. */
  replaceMark(bucket: FoundBucket, from: string, to: string): Promise<void>;
  hasObjectLock(name: string): Promise<boolean>;
  /** It then has the versions that it had, though its setting reads as off. */
  hasSuspendedVersioning?(name: string): Promise<boolean>;
  /** On a server with ACLs: what the bucket's gives to others than its owner, as statements of a bucket policy. */
  aclOf?(name: string): Promise<JsonObject[]>;
  /** What the server itself lets unsigned requests do to the bucket beyond its `policy`, as statements of one. */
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
  /** Empty on a server that has no such place. */
  read(name: string): Promise<string | undefined>;
  write(name: string, value: string): Promise<void>;
  /** All names have the same value. */
  isShared?: boolean;
  /** What the root key needs for that, in words. */
  rights: string;
}

/** Small texts in a bucket of ours. `read` and `write` are for those that several writers share: by default, its heartbeat. */
export interface RecordApi {
  read(bucket: string, key?: string): Promise<StoredRecord | undefined>;
  /**
   * Fails as stale if the record is no longer `replaces`, on servers that can tell. `lastCheck` may throw just before it
   * is sent. Resolves to what is stored now, if the reply says.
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
  /** The same for one server under any address. Undefined if the root key may not ask. */
  serverId?(): Promise<string | undefined>;
  /** Where many accounts share one server: the root key's. */
  account?(): Promise<string>;
  /** As its servers give them, each once. Empty if the root key may not ask. */
  versions?(): Promise<string[]>;
  /** Whether its users and groups are those of an LDAP directory, so that it makes none of its own. */
  usesLdap?(): Promise<boolean>;
  /** Where `capabilities` are those of many servers: finds out, in a bucket of its own, what this one lacks. */
  findLacks?(): Promise<Lacks>;
  rootAccessKey(): Promise<string>;
  buckets: BucketApi;
  settings: SettingsApi;
  /** By id, as the server last counted them. It may tell of others too, and leaves out what it has not counted. */
  bucketSizes?(ids: string[]): Promise<Map<string, Size>>;
  /** Undefined while it has not counted that bucket. */
  objectCount?(bucket: string): Promise<ObjectCount | undefined>;
  /** With `parent`, its keys are service accounts of that user. */
  keyring?(owner: KeyOwner, parent?: string): Keyring;
  keyTrial?: KeyTrial;
  /** Where a key cannot be brought: makes one with no rights, which an AccessKey can then take. */
  createKey?(label: string): Promise<Keys>;
  /**
   * A temporary key that has, at each moment, the rights of `keys`, within any `policy`. It lasts for `seconds` or more.
   * A server that has short-lived keys without this has keys that expire.
   */
  assumeRole?(keys: Keys, seconds: number, policy?: string): Promise<TemporaryKeys>;
  /** Every key that some keyring made, whoever's it is. Service accounts are looked for under `parents` alone. */
  generatedKeys?(parents: string[]): Promise<GeneratedKeys>;
  foreignKeys?(): Promise<ForeignKey[]>;
  /** By access key, with their secrets where the server gives them. */
  exportKeys?(): Promise<Map<string, ExportedKey>>;
  /** It sees the most in a backend that reads everything in bulk. */
  directory?: DirectoryApi;
  /**
   * Parts that answer from a few large reads, each made when first needed and then kept. They ask the server about what
   * those lack, and cannot write.
   */
  bulkReads?(wanted: () => Wanted): Partial<Backend>;
  /** Undefined if no key may read the bucket. Only `toWrite` may change that. */
  objectsOf(bucket: string, toWrite: boolean): Promise<BucketObjects | undefined>;
  records: RecordApi;
  /** Missing where only an administrator can let a key write to a bucket of ours. */
  seals?: SealApi;
  tiers?: TierApi;
  /** Objects that the answering server failed to move to any tier, since it started. */
  failedTransitions?(): Promise<number | undefined>;
  eventTargets?: EventTargetApi;
  replicationBacklog?(bucket: string): Promise<Backlog>;
  identities?: IdentityApi;
  groups?: GroupApi;
  pools?: PoolApi;
}
