import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import { isObject, type JsonObject } from '../../../schemas/values/json.ts';
import { SharedRead } from '../../../concurrency/shared-read.ts';
import { portablePolicy } from '../../../s3-documents/policy.ts';
import { elements, textOf } from '../../../s3-documents/xml.ts';
import { asFailure } from '../../../failures/failure.ts';
import type { IdentityApi, Keys, UserFacts } from '../../contract/backend.ts';
import { readSubresource } from '../../s3/client.ts';
import { hasShape, maybe } from '../../http/shape.ts';
import type { AdminApi } from '../client.ts';
import { unless } from '../../../failures/overlook.ts';

export interface UserInfo {
  status?: string;
  policyName?: string | null;
  memberOf?: string[] | null;
}

export const statusOf = (enabled: boolean): string => (enabled ? 'enabled' : 'disabled');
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
  protected readonly admin: AdminApi;
  /** Many buckets that go at once share one listing. */
  readonly #users: SharedRead<Map<string, UserFacts>>;
  readonly #accounts: SharedRead<Map<string, string[]> | undefined>;

  constructor(admin: AdminApi) {
    this.admin = admin;
    this.#users = admin.listing(() => this.#readUsers(), LISTINGS_REUSED);
    this.#accounts = admin.listing(() => this.#readAccounts(), LISTINGS_REUSED);
  }

  async listPolicies(): Promise<Map<string, JsonObject>> {
    // The built-in policies are always there, so an empty object is not the server's list.
    const isList = (value: unknown): boolean =>
      isObject(value) && Object.keys(value).length > 0 && Object.values(value).every(isObject);
    const policies = await this.admin.get('list policies', ['list-canned-policies'], { isList: true }, isList);
    return new Map(Object.entries(policies ?? {}) as [string, JsonObject][]);
  }

  readPolicy(name: string): Promise<JsonObject | undefined> {
    const absent = ['XMinioAdminNoSuchPolicy', 'NoSuchResource'];
    return this.admin.get('read policy', ['info-canned-policy'], { query: { name }, absent });
  }

  async writePolicy(name: string, policy: JsonObject): Promise<void> {
    const body = JSON.stringify(portablePolicy(policy));
    await this.admin.send('write policy', 'PUT', ['add-canned-policy'], { query: { name }, body });
  }

  async removePolicy(name: string): Promise<void> {
    await this.admin.send('remove policy', 'DELETE', ['remove-canned-policy'], { query: { name } });
  }

  listUsers(): Promise<Map<string, UserFacts>> {
    return this.#users.fresh();
  }

  /** The list has every user that we have made, and may have some that have just been deleted. */
  recentUsers(): Promise<Map<string, UserFacts>> {
    return this.#users.recent();
  }

  /** Service accounts by user, from a recent listing if that has `user`. Undefined where one call cannot list them. */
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
    const query = { all: 'true', listType: 'all' };
    const listing = await this.admin
      .getSealed('list all keys', ['list-access-keys-bulk'], { query }, (reply) => Object.values(reply).every(isObject))
      // The server may refuse the call, as a MinIO does that is too old to have it.
      .catch(unless(({ details }) => details.httpStatus !== undefined));
    if (!listing) return undefined;
    return new Map(Object.entries(listing).map(([user, keys]) => [user, accessKeysIn(keys, 'serviceAccounts')]));
  }

  async #readUsers(): Promise<Map<string, UserFacts>> {
    const isList = (reply: JsonObject): boolean => Object.values(reply).every(isUserInfo);
    const users = await this.admin.getSealed('list users', ['list-users'], {}, isList);
    return new Map(Object.entries(users ?? {}).map(([accessKey, info]) => [accessKey, userFacts(info as UserInfo)]));
  }

  async readUser(accessKey: string): Promise<UserFacts | undefined> {
    const options = { query: { accessKey }, absent: [this.admin.dialect.noSuchUser] };
    const info = await this.admin.get<UserInfo>('read user', ['user-info'], options, isUserInfo);
    return info && userFacts(info);
  }

  /** A server checks the signature before it looks at permissions, or for the bucket. */
  async keyWorks(keys: Keys): Promise<boolean> {
    const call = readSubresource(`${RESERVED_NAME_PREFIX}none`, 'location', 'AccessDenied', 'NoSuchBucket');
    try {
      await this.admin.client.xml({ ...call, operation: 'try key', as: keys }, 'LocationConstraint');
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
    const body = await this.admin.seal(JSON.stringify({ secretKey, status: statusOf(enabled) }));
    const options = { query: { accessKey }, body, secrets: [secretKey] };
    await this.admin.send('write user', 'PUT', ['add-user'], options).finally(() => this.#users.forget());
  }

  async attachPolicies(accessKey: string, policies: string[]): Promise<void> {
    const query = { policyName: policies.join(','), userOrGroup: accessKey, isGroup: 'false' };
    await this.admin.send('attach policies', 'PUT', [this.admin.dialect.attachRoute], { query });
  }

  async serviceAccountsOf(user: string): Promise<string[]> {
    const isList = (reply: JsonObject): boolean => 'accounts' in reply;
    const query = { user };
    const listing = await this.admin.getSealed('list service accounts', ['list-service-accounts'], { query }, isList);
    return accessKeysIn(listing, 'accounts');
  }

  async setUserEnabled(accessKey: string, enabled: boolean): Promise<void> {
    const query = { accessKey, status: statusOf(enabled) };
    await this.admin.send('set user status', 'PUT', ['set-user-status'], { query });
  }

  async removeUser(accessKey: string): Promise<void> {
    const options = { query: { accessKey }, absent: [this.admin.dialect.noSuchUser] };
    await this.admin.send('remove user', 'DELETE', ['remove-user'], options);
  }
}
