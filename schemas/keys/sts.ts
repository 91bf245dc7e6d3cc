import type { Static } from '@sinclair/typebox';
import { integer, object, oneOf, optional, text } from '../validation/builders.ts';
import { defined, isObject, parseJson } from '../values/json.ts';
import { GROUP } from '../resource.ts';
import type { BackendName } from '../kinds/object-store/object-store.ts';
import type { Access } from './keys.ts';

// What the worker, `tenantry sts` and pods agree on. All of it is a stored format.

export const STS_AUDIENCE = GROUP;
export const TOKEN_FILE = `/var/run/secrets/${GROUP}/token`;
export const ABOUT_PATH = '/about';
/** What `tenantry sts` answers at `ABOUT_PATH`. */
export interface About {
  /** The namespace whose backing Secrets it reads. */
  namespace: string;
  /** The namespaces whose AccessKeys it sees, or empty for all. */
  watched: string[];
  mayReviewTokens: boolean;
  /** By the account in a role's ARN, whether that server answers. One that is missing has not been tried yet. */
  reaches?: Record<string, boolean>;
}
/** On the Secrets that hold the keys behind short-lived ones. */
export const BACKING_LABEL = `${GROUP}/sts`;
/** The one entry of such a Secret, which is a `Backing` as JSON. */
export const BACKING_ENTRY = 'backing.json';

export const StsSettings = object('How pods get short-lived keys. Missing if the worker has no --sts-endpoint.', {
  endpoint: text('Where tenantry sts answers.'),
  namespace: text('Where the keys behind them are kept.'),
  sessionSeconds: integer('How long a pod keeps one.'),
  ca: optional(text('The CA of its certificate.')),
});
export type StsSettings = Static<typeof StsSettings>;

export const TokenExchange = oneOf(
  "With serviceAccounts: how the app's SDK trades its token for a key. Default WebIdentity, for the AWS SDKs. Use ContainerCredentials for minio-go and Rust's object_store.",
  ['WebIdentity', 'ContainerCredentials'],
);
export type TokenExchange = Static<typeof TokenExchange>;
export const DEFAULT_TOKEN_EXCHANGE: TokenExchange = 'WebIdentity';

export interface BackingKey {
  accessKey: string;
  secretKey: string;
  /** A key that expires is given to pods as it is. With any other key, the server is asked for a temporary one. */
  expiresAt?: string;
}

/** The keys on one server. */
export interface BackingServer {
  /** The account in the role's ARN, as pods that were given this endpoint name it. */
  account: string;
  backend: BackendName;
  endpoint: string;
  region: string;
  ca?: string;
  keys: BackingKey[];
}

/** A grant names its bucket, and has no bucket id, since that differs from server to server. */
export interface StoredGrant {
  bucket: string;
  access: Access;
  prefix?: string;
  keepVersions?: boolean;
  lock?: { until?: string; governanceOnly?: boolean };
}

/** The server before a move, for pods that still run with its endpoint. */
export interface EarlierServer extends BackingServer {
  endsAt: string;
  /** As they were at the move. */
  serviceAccounts: string[];
  grants: StoredGrant[];
}

/** All that `tenantry sts` needs for one AccessKey. */
export interface Backing {
  namespace: string;
  name: string;
  serviceAccounts: string[];
  sessionSeconds: number;
  server: BackingServer;
  /** The next scheduled rotation. No pod is told to keep a key past its overlap. */
  rotation?: { dueAt: string; overlapSeconds: number };
  earlier?: EarlierServer;
}

export interface Role {
  account: string;
  namespace: string;
  /** Unlike the AccessKey's name, it outlasts a handover. */
  keyring: string;
}

export const roleArnOf = ({ account, namespace, keyring }: Role): string =>
  `arn:aws:iam::${account}:role/${namespace}/${keyring}`;

/** Where `tenantry sts` gives the role's key as container credentials. */
export const credentialsPathOf = ({ account, namespace, keyring }: Role): string =>
  `/credentials/${account}/${namespace}/${keyring}`;

export function roleIn(arn: string): Role | undefined {
  const [, account, namespace, keyring] = /^arn:aws:iam::(\d{12}):role\/([^/]+)\/([^/]+)$/.exec(arn) ?? [];
  return account && namespace && keyring ? { account, namespace, keyring } : undefined;
}

const GRANT_AS_TEXT =
  /^([^/]+)(?:\/(.*))?: (Read|Write|ReadWrite)(, keepVersions)?(, lockObjects( as Governance)?(?: until (\S+))?)?$/s;

/** Up to format 3, a grant was stored as a line of text. A line that is no grant matches no bucket. */
function grantIn(stored: StoredGrant | string): StoredGrant {
  if (typeof stored !== 'string') return stored;
  const [, bucket = stored, prefix, access = 'ReadWrite', keeps, locks, governance, until] =
    GRANT_AS_TEXT.exec(stored) ?? [];
  return defined({
    bucket: bucket === 'all buckets' ? '*' : bucket,
    access: access as Access,
    prefix,
    keepVersions: keeps ? true : undefined,
    lock: locks ? defined({ until, governanceOnly: governance ? true : undefined }) : undefined,
  });
}

/** Undefined for a Secret that is missing, or was edited by hand. */
export function backingIn(data: Record<string, string> | undefined): Backing | undefined {
  const backing = parseJson(data?.[BACKING_ENTRY] ?? '');
  const hasKeys = (server: unknown): boolean =>
    isObject(server) &&
    Array.isArray(server.keys) &&
    server.keys.every((key) => isObject(key) && typeof key.accessKey === 'string' && typeof key.secretKey === 'string');
  const isWhole = isObject(backing) && Array.isArray(backing.serviceAccounts) && hasKeys(backing.server);
  const isEarlier = (server: unknown): boolean =>
    isObject(server) &&
    hasKeys(server) &&
    Array.isArray(server.serviceAccounts) &&
    Array.isArray(server.grants) &&
    server.grants.every(Boolean);
  if (!isWhole || (backing.earlier && !isEarlier(backing.earlier))) return undefined;
  const { earlier, ...rest } = backing as unknown as Backing;
  return earlier ? { ...rest, earlier: { ...earlier, grants: earlier.grants.map(grantIn) } } : rest;
}
