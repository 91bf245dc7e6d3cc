import type { Encryption, Retention } from '../schemas/bucket.ts';
import type { JsonObject } from '../schemas/json.ts';
import type { LifecycleRule } from '../schemas/lifecycle.ts';
import type { TierTarget } from '../schemas/tier.ts';
import type { Capabilities } from './capabilities.ts';

/** An access key. A Garage token and a GCS credentials file are a `secretKey` alone. */
export interface Keys {
  accessKey: string;
  secretKey: string;
}

export interface RegisteredTier extends TierTarget {
  name: string;
}

export interface TierApi {
  list(fresh: boolean): Promise<RegisteredTier[]>;
  /** `force` accepts a remote prefix that holds data. */
  add(tier: RegisteredTier, keys: Keys, force: boolean): Promise<void>;
  /** A key that the remote refuses leaves the tier with the key that it had. */
  setKeys(tier: RegisteredTier, keys: Keys): Promise<void>;
  verify(name: string): Promise<void>;
  remove(name: string): Promise<void>;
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
  writeUser(keys: Keys): Promise<void>;
  attachPolicies(accessKey: string, policies: string[]): Promise<void>;
  removeUser(accessKey: string): Promise<void>;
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
  versioning: true;
  retention: Retention;
  encryption: Encryption;
  quota: number;
  /** Without the owner mark, which survives a write. */
  tags: Record<string, string>;
  lifecycle: LifecycleRule[];
}

export type Setting = keyof BucketSettings;

export interface SettingAccess<T> {
  read(bucket: string): Promise<T | undefined>;
  write(bucket: string, value: T | undefined): Promise<void>;
}

export type SettingsApi = { [S in Setting]?: SettingAccess<BucketSettings[S]> };

export interface NewBucket {
  name: string;
  mark?: string;
  region?: string;
  objectLock?: boolean;
}

export interface BucketApi {
  list(): Promise<string[]>;
  findByName(name: string): Promise<FoundBucket | undefined>;
  findById(id: string): Promise<FoundBucket | undefined>;
  findByMark(mark: string): Promise<FoundBucket | undefined>;
  /** Drops what is remembered about marks, after another cluster may have written some. */
  forgetMarks(): void;
  /** A server that can mark a bucket as it creates it does so. */
  create(bucket: NewBucket): Promise<void>;
  addName(bucket: FoundBucket, name: string): Promise<void>;
  /** Does nothing if the bucket has this mark, and fails as stale if it has another. */
  addMark(name: string, mark: string): Promise<void>;
  hasObjectLock(name: string): Promise<boolean>;
  /** Never forces. */
  remove(bucket: FoundBucket): Promise<void>;
  /** What the bucket has that no spec can express, in words. */
  extrasOf(name: string): Promise<string[]>;
}

/** Keys that open one bucket, for connection Secrets. */
export interface BucketKeyApi {
  /** Whether `keys` is the bucket's only issued key, and has exactly the access that it should. */
  isCurrent(bucket: string, keys: Keys): Promise<boolean>;
  anyIssued(bucket: string): Promise<boolean>;
  /** Revokes all earlier keys. */
  issue(bucket: string): Promise<Keys>;
  /** Takes the bucket's id or name, and works after the bucket has gone. */
  revoke(bucket: string): Promise<void>;
}

export interface StoredRecord {
  text: string;
  version: string;
}

/** One small text, in a bucket of its own. */
export interface RecordApi {
  read(bucket: string): Promise<StoredRecord | undefined>;
  /** Fails as stale if the record is no longer `replaces`, on servers that can tell. */
  write(bucket: string, text: string, replaces: StoredRecord | undefined): Promise<void>;
}

/** A server. What it cannot do is missing here, and named in `capabilities`. */
export interface Backend {
  capabilities: Capabilities;
  endpoint: string;
  region: string;
  /** Throws unless the server is up, is of this kind, and takes the root key. */
  check(): Promise<void>;
  rootAccessKey(): Promise<string>;
  buckets: BucketApi;
  settings: SettingsApi;
  bucketKeys: BucketKeyApi;
  records: RecordApi;
  tiers?: TierApi;
  identities?: IdentityApi;
}
