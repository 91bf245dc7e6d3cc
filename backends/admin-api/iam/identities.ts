import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import { isObject, type JsonObject } from '../../../schemas/values/json.ts';
import { SharedRead } from '../../../concurrency/shared-read.ts';
import { portablePolicy } from '../../../s3-documents/policy.ts';
import { elements, textOf } from '../../../s3-documents/xml.ts';
import { asFailure } from '../../../failures/failure.ts';
import type { ApiClient, Call } from '../../http/api-client.ts';
import type { IdentityApi, Keys, UserFacts } from '../../contract/backend.ts';
import { adminCall, readSealed, type Dialect } from '../dialect.ts';
import { readSubresource } from '../../s3/client.ts';
import { hasShape, maybe } from '../../http/shape.ts';

export interface UserInfo {
  status?: string;
  policyName?: string | null;
  memberOf?: string[] | null;
}

const statusOf = (enabled: boolean): string => (enabled ? 'enabled' : 'disabled');
const isUserInfo = (value: unknown): boolean =>
  hasShape(value, { status: 'string', policyName: maybe('string'), memberOf: maybe(['string']) });

export const policyNamesIn = (names: string | null | undefined): string[] =>
  (names ?? '').split(',').filter(Boolean).sort();

export function userFacts({ status, policyName, memberOf }: UserInfo): UserFacts {
  return {
    enabled: status === 'enabled',
    policies: policyNamesIn(policyName),
    ...(memberOf?.length ? { groups: memberOf.toSorted() } : {}),
  };
}

const accessKeysIn = (reply: unknown, list: string): string[] =>
  elements(reply, list)
    .map((account) => textOf(account, 'accessKey'))
    .sort();

/** To list everyone's keys, a server goes through all of them for each user. */
const MOST_USERS_AT_ONCE = 2000;

/**
 * The lists of users and of service accounts are reused this many times as long as others, because decrypting one of
 * MinIO's takes a fifth of a second.
 */
const LISTINGS_REUSED = 5;

/** Users and named policies on RustFS and MinIO. */
export class Identities implements IdentityApi {
  readonly #client: ApiClient;
  readonly #dialect: Dialect;
  /** Many buckets that go at once share one listing. */
  readonly #users: SharedRead<Map<string, UserFacts>>;
  readonly #accounts: SharedRead<Map<string, string[]> | undefined>;

  constructor(client: ApiClient, dialect: Dialect, listingReuseMs = 0) {
    this.#users = new SharedRead(() => this.#readUsers(), LISTINGS_REUSED * listingReuseMs);
    this.#accounts = new SharedRead(() => this.#readAccounts(), LISTINGS_REUSED * listingReuseMs);
    this.#client = client;
    this.#dialect = dialect;
  }

  async listPolicies(): Promise<Map<string, JsonObject>> {
    const call = { ...this.#call('list policies', 'GET', 'list-canned-policies'), isList: true };
    // The built-in policies are always there, so an empty object is not the server's list.
    const isList = (value: unknown): boolean =>
      isObject(value) && Object.keys(value).length > 0 && Object.values(value).every(isObject);
    return new Map(Object.entries((await this.#client.json<Record<string, JsonObject>>(call, isList)) ?? {}));
  }

  readPolicy(name: string): Promise<JsonObject | undefined> {
    const call = this.#call('read policy', 'GET', 'info-canned-policy', { name });
    return this.#client.json({ ...call, absent: ['XMinioAdminNoSuchPolicy', 'NoSuchResource'] });
  }

  async writePolicy(name: string, policy: JsonObject): Promise<void> {
    await this.#client.send({
      ...this.#call('write policy', 'PUT', 'add-canned-policy', { name }),
      body: JSON.stringify(portablePolicy(policy)),
    });
  }

  async removePolicy(name: string): Promise<void> {
    await this.#client.send(this.#call('remove policy', 'DELETE', 'remove-canned-policy', { name }));
  }

  listUsers(): Promise<Map<string, UserFacts>> {
    return this.#users.fresh();
  }

  /** The list has every user that we have made, and may have some that have just been deleted. */
  recentUsers(): Promise<Map<string, UserFacts>> {
    return this.#users.recent();
  }

  /** By user, as they were a moment ago, but not before `user` was made. Undefined where one call cannot list them. */
  async recentServiceAccounts(user?: string): Promise<Map<string, string[]> | undefined> {
    const byUser = await this.#accounts.recent();
    return user !== undefined && byUser?.has(user) === false ? this.#accounts.fresh() : byUser;
  }

  /** Runs a call that makes the server read all its policies. */
  loadingPolicies<T>(work: () => Promise<T>): Promise<T> {
    return work();
  }

  async #readAccounts(): Promise<Map<string, string[]> | undefined> {
    if ((await this.recentUsers()).size > MOST_USERS_AT_ONCE) return undefined;
    const call = this.#call('list all keys', 'GET', 'list-access-keys-bulk', { all: 'true', listType: 'all' });
    try {
      const listing = await readSealed(this.#client, this.#dialect, call, (reply) =>
        Object.values(reply).every(isObject),
      );
      return new Map(
        Object.entries(listing ?? {}).map(([user, keys]) => [user, accessKeysIn(keys, 'serviceAccounts')]),
      );
    } catch (error) {
      // The call was refused, as by a MinIO that is older than it.
      if (asFailure(error).details.httpStatus === undefined) throw error;
      return undefined;
    }
  }

  async #readUsers(): Promise<Map<string, UserFacts>> {
    const call = this.#call('list users', 'GET', 'list-users');
    const users = await readSealed(this.#client, this.#dialect, call, (reply) =>
      Object.values(reply).every(isUserInfo),
    );
    return new Map(Object.entries(users ?? {}).map(([accessKey, info]) => [accessKey, userFacts(info as UserInfo)]));
  }

  async readUser(accessKey: string): Promise<UserFacts | undefined> {
    const call = { ...this.#call('read user', 'GET', 'user-info', { accessKey }), absent: [this.#dialect.noSuchUser] };
    const info = await this.#client.json<UserInfo>(call, isUserInfo);
    return info && userFacts(info);
  }

  /** A server checks the signature before it looks at permissions, or for the bucket. */
  async keyWorks(keys: Keys): Promise<boolean> {
    const call = readSubresource(`${RESERVED_NAME_PREFIX}none`, 'location', 'AccessDenied', 'NoSuchBucket');
    try {
      await this.#client.xml({ ...call, operation: 'try key', as: keys }, 'LocationConstraint');
      return true;
    } catch (error) {
      if (asFailure(error).reason === 'InvalidCredentials') return false;
      throw error;
    }
  }

  /** For a keyring's key that the server shows as enabled. A resync may answer from an earlier try. */
  stillWorks(keys: Keys): Promise<boolean> {
    return this.keyWorks(keys);
  }

  async writeUser({ accessKey, secretKey }: Keys, enabled = true): Promise<void> {
    const body = await this.#dialect.seal(this.#client, JSON.stringify({ secretKey, status: statusOf(enabled) }));
    const call = { ...this.#call('write user', 'PUT', 'add-user', { accessKey }), body, secrets: [secretKey] };
    await this.#client.send(call).finally(() => this.#users.forget());
  }

  async attachPolicies(accessKey: string, policies: string[]): Promise<void> {
    const query = { policyName: policies.join(','), userOrGroup: accessKey, isGroup: 'false' };
    await this.#client.send(this.#call('attach policies', 'PUT', this.#dialect.attachRoute, query));
  }

  async serviceAccountsOf(user: string): Promise<string[]> {
    const call = this.#call('list service accounts', 'GET', 'list-service-accounts', { user });
    const listing = await readSealed(this.#client, this.#dialect, call, (reply) => 'accounts' in reply);
    return accessKeysIn(listing, 'accounts');
  }

  async setUserEnabled(accessKey: string, enabled: boolean): Promise<void> {
    await this.#client.send(
      this.#call('set user status', 'PUT', 'set-user-status', { accessKey, status: statusOf(enabled) }),
    );
  }

  async removeUser(accessKey: string): Promise<void> {
    await this.#client.send({
      ...this.#call('remove user', 'DELETE', 'remove-user', { accessKey }),
      absent: [this.#dialect.noSuchUser],
    });
  }

  #call(operation: string, method: Call['method'], route: string, query?: Record<string, string>): Call {
    return adminCall(this.#dialect, operation, method, [route], query);
  }
}
