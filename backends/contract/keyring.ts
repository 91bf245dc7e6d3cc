import { createHash } from 'node:crypto';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import type { Access } from '../../schemas/keys/keys.ts';
import type { Keys } from './backend.ts';
import type { JsonObject } from '../../schemas/values/json.ts';

/** In place of a bucket's name: all of them but our own. */
export const ALL_BUCKETS = '*';

/** How far a key may lock objects. */
export interface LockRight {
  /** The latest date, as ISO text. */
  until?: string;
  governanceOnly?: boolean;
}

export interface KeyGrant {
  bucket: string;
  /** Missing for a bucket that is still to be made. */
  bucketId?: string;
  access: Access;
  prefix?: string;
  /** No version of these objects can be erased, whatever other grants allow. */
  keepVersions?: boolean;
  lock?: LockRight;
  /** A service account's own policy, which stands alone in place of grants. */
  policy?: JsonObject;
}

/** Undefined for a service account that has all the rights of its user. */
export type KeyGrants = KeyGrant[] | undefined;

export interface FoundKey {
  enabled: boolean;
  grants: KeyGrants;
  /** It has rights that `grants` does not show. */
  hasOtherRights: boolean;
  /** We have taken back all that we gave the key. Any other rights of it are not ours to change. */
  isReleased?: boolean;
  /** An earlier release wrote its policy, without what keys get today, such as the right to read a bucket's versioning. */
  isOutdated?: boolean;
  /** A service account's own policy. */
  policy?: JsonObject;
  /** This keyring made it, or gave it its grants. */
  isOnRing: boolean;
  /** Whether it has the secret that was asked about. A server may not tell for a disabled key. */
  hasSecret?: boolean;
}

/** Whose keys: those of a reserved name, or a bucket's connection keys. `label` and `resource` are for people. */
export type KeyOwner =
  { name: string; label?: string; resource?: string } | { bucket: string; bucketId: string | undefined };

/** For someone who finds a keyring on the server, where its name is only a digest. Nothing reads it back. */
export function descriptionOf(owner: KeyOwner): string | undefined {
  const whose = 'name' in owner ? owner.resource : `the connection Secret of bucket ${owner.bucket}`;
  // MinIO takes no longer description of a service account.
  return whose && `Made by Tenantry for ${whose}`.slice(0, 256);
}

/** A stored format. It depends on the bucket alone, so a later owner finds the keys of an earlier one. */
export function bucketKeyName(bucket: string): string {
  return `${RESERVED_NAME_PREFIX}k.${createHash('sha256').update(bucket).digest('hex').slice(0, 32)}`;
}

export const ringNameOf = (owner: KeyOwner): string => ('name' in owner ? owner.name : bucketKeyName(owner.bucket));

/** Where to look for an owner's keys, on a server that does not list them all. */
export interface SearchHints {
  accessKeys: string[];
  bucketIds: string[];
}

/** The code of a failure to list, when keys are known to exist that cannot be found. */
export const UNLISTED_KEYS = 'UnlistedKeys';

/** The keys of one owner. They are found again by its name, whatever a status remembers. */
export interface Keyring {
  /** What `GeneratedKeys` has its keys under. Missing while the bucket that it is named after is not known. */
  name: string | undefined;
  /** Undefined where an access key does not show whose it is. */
  hasIssued(accessKey: string): boolean | undefined;
  /** The keyring's access keys. `thorough` also finds a key that a crash left without a grant. */
  list(thorough: boolean, hints?: SearchHints): Promise<string[]>;
  /** `mayBeAnyones`: the key is looked for beyond this keyring too, even where that takes a search. */
  read(accessKey: string, secretKey?: string, mayBeAnyones?: boolean): Promise<FoundKey | undefined>;
  /**
   * Resolves once the new key works. `isOnly`: the keyring has no other key. `expiresAt`: only on a server without
   * `assumeRole`.
   */
  issue(grants: KeyGrants, isOnly: boolean, expiresAt?: string): Promise<Keys>;
  /** Creates a key of the caller's choosing, or changes its secret. */
  bring(keys: Keys, grants: KeyGrants, found: FoundKey | undefined): Promise<void>;
  /** Gives the key exactly these grants. Its secret stays. */
  grant(accessKey: string, grants: KeyGrants): Promise<void>;
  /**
   * Leaves the key on the server, with no rights. `successor`: the key that takes its place, whose rights are not touched.
   */
  release(accessKey: string, successor?: string): Promise<void>;
  setEnabled(accessKey: string, enabled: boolean, grants: KeyGrants): Promise<void>;
  /** The keys that would be deleted with this key. */
  dependentsOf?(accessKey: string): Promise<string[]>;
  remove(accessKey: string): Promise<void>;
  /** The policy that the keyring's keys share, which stays when the last of them is removed. */
  sharedPolicy?: { exist(): Promise<boolean>; remove(): Promise<void> };
}

/** Where it is not known how a server enforces policies, we try that with a key made for the purpose. */
export interface KeyTrial {
  /**
   * Throws if no key may be given out. Resolves to the ways, in words, by which keys get past their policy. The result is
   * kept.
   */
  run(): Promise<string | undefined>;
  hasRun(): boolean;
}

/** A key that no keyring made. */
export interface ForeignKey extends FoundKey {
  accessKey: string;
  label: string;
  parent?: string;
  /** Where its rights come from policies that no kind declares. `unknown`: the server does not tell them all. */
  policies?: JsonObject[] | 'unknown';
}

/** Access keys, by the name of their keyring. */
export type GeneratedKeys = Map<string, string[]>;

/** A stored format: how the name of every keyring starts. */
const KEYRING_NAME = /^tnt\.[ak]\.[0-9a-f]{32}/;

/** The keyring that a user, key or policy on the server is named after, if any. */
export const keyringIn = (name: string): string | undefined => KEYRING_NAME.exec(name)?.[0];

/** A stored format: the name of the S3 keys that the worker makes for itself on Garage. */
export const WORKER_KEY = `${RESERVED_NAME_PREFIX}worker`;
