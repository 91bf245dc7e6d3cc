import type { Failure } from '../../failures/failure.ts';

/**
 * The fields of `oidc` as text, with `clientSecret`. Lists have commas between, and empty is not set. A server may add
 * the values of `UNDECLARABLE`.
 */
export type ProviderValues = Record<string, string>;

/** Settings that change who gets in or what they get, and that no spec has. A declared provider has none of them. */
export const UNDECLARABLE = ['discoveryUrl', 'otherClaims', 'otherAudiences', 'policyPrefix', 'hidden'];

export interface ProviderChange {
  name: string;
  /** Values that are not named here stay as they are. */
  values: ProviderValues;
}

export interface ProviderFacts extends ProviderChange {
  enabled: boolean;
  /** It comes from the server's variables, so no call changes it. */
  isFixed: boolean;
  /** The running server lets people sign in with it. */
  isOffered: boolean;
  /** It is no longer in the configuration, and is offered until the server starts again. */
  isDeleted?: boolean;
  /** The server says that it has saved a change to some provider since it started. It can forget that. */
  hasUnloadedChange?: boolean;
  /** What the server shows for a value that is not set. */
  defaults?: ProviderValues;
  /** The names of other settings that no field expresses. A write keeps them. */
  others: string[];
  roleArn?: string;
}

/** Of the servers that answer. Each is rounded down to a whole second. */
export interface Uptime {
  longestMs: number;
  shortestMs: number;
  servers: number;
}

/** A server saves a change to its providers at once, and loads it only when it starts. */
export interface IdentityProviderApi {
  /** Whether `list` gives the values that are saved. Otherwise it gives those that the running server has. */
  showsSaved: boolean;
  /** Whether `restart` only stops the server that answers, for its supervisor to start it again. */
  onlyStops: boolean;
  /** How long the keys of those who have signed in go on working, in words. */
  sessions: string;
  list(fresh: boolean): Promise<ProviderFacts[]>;
  /** Why the server could not load the provider now. Undefined, too, on a server that tells only when it is written. */
  whyUnusable(provider: ProviderChange): Promise<Failure | undefined>;
  /** Turns it on, too. Fails, and saves nothing, if the server could not load it. */
  write(change: ProviderChange): Promise<void>;
  disable(name: string): Promise<void>;
  remove(name: string): Promise<void>;
  uptime(): Promise<Uptime>;
  /** Resolves when the server answers again. */
  restart(): Promise<void>;
  /** Only in a rehearsal: a Tenant is about to restart its pools, which no call to the server does. */
  expectRestart?(): Promise<void>;
}

/** A person or a group in an LDAP directory. */
export interface LdapEntry {
  type: 'user' | 'group';
  dn: string;
}

export interface LdapMapping extends LdapEntry {
  policies: string[];
}

/** The policies of a directory's entries. Each call fails as Unsupported on a server that has no directory. */
export interface LdapApi {
  /** Every entry that has a policy. */
  list(fresh: boolean): Promise<LdapMapping[]>;
  /** Takes policies away before it adds any. Taking away works for an entry that has left the directory, too. */
  setPolicies(entry: LdapEntry, policies: string[]): Promise<void>;
}
