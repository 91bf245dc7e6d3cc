import type { JsonObject } from '../../schemas/values/json.ts';

// Everyone whom a server lets in, besides the users that `IdentityApi` lists.

/** A service account, or a key of a server that has no users. */
export interface ListedKey {
  accessKey: string;
  /** What people call it. */
  label: string;
  parent?: string;
  /** The name of the keyring that made it, if one did. */
  keyring?: string;
}

/** What a server without policies lets a key do to one bucket. */
export interface BucketRight {
  bucketId: string;
  read: boolean;
  write: boolean;
  owner: boolean;
}

/** What a key keeps of the sign-in that it was made in. */
export interface SignIn {
  groups: string[];
  policies: string[];
  /** It has the policies of a role, which are in the server's configuration. */
  hasRole: boolean;
}

export interface Attached {
  name: string;
  document: JsonObject;
  /** The group that it comes through. */
  group?: string;
}

export interface DescribedKey extends ListedKey {
  /** The policies of its IAM user. `unknown`: the server does not tell them all. */
  policies?: Attached[] | 'unknown';
  /** What a bucket's policy calls it, if not by its access key. */
  principal?: string;
  enabled: boolean;
  createdAt?: string;
  /** A service account's own policy, which narrows its user's. */
  policy?: JsonObject;
  /** Only for a key of someone who signs in through LDAP or OpenID. */
  signIn?: SignIn;
  rights?: BucketRight[];
  mayCreateBuckets?: boolean;
}

export interface Outsider {
  type: 'LDAP user' | 'LDAP group' | 'OpenID user' | 'OpenID provider' | 'admin token';
  name: string;
  /** Missing where they may have any policy. */
  policies?: string[];
}

export interface Directory {
  keys: DescribedKey[];
  outsiders: Outsider[];
  /** By user, when it was last given its policies. That is all that a server tells of a user's age. */
  attachedAt: Map<string, string>;
  /** What this kind of server never tells, in words. */
  unseen: string[];
  /** What the server has a call for, and could not be read, in words. */
  unread?: string[];
}

export interface DirectoryApi {
  /** Undefined where that would take more than a call or two. */
  listKeys?(): Promise<ListedKey[] | undefined>;
  read(): Promise<Directory>;
  /** The OpenID providers whose people may sign in. */
  providers?(): Promise<Outsider[]>;
}
