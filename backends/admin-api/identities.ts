import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { isObject, type JsonObject } from '../../schemas/json.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { portablePolicy } from '../../s3-documents/policy.ts';
import { elements, textOf } from '../../s3-documents/xml.ts';
import { asFailure } from '../../failures/failure.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import type { IdentityApi, Keys, UserFacts } from '../backend.ts';
import { adminCall, readSealed, type Dialect } from './dialect.ts';
import { readSubresource } from '../s3/client.ts';
import { hasShape, maybe } from '../http/shape.ts';

interface UserInfo {
  status?: string;
  policyName?: string | null;
  memberOf?: string[] | null;
}

const statusOf = (enabled: boolean): string => (enabled ? 'enabled' : 'disabled');
const isUserInfo = (value: unknown): boolean =>
  hasShape(value, { status: 'string', policyName: maybe('string'), memberOf: maybe(['string']) });

function userFacts({ status, policyName, memberOf }: UserInfo): UserFacts {
  return {
    enabled: status === 'enabled',
    policies: (policyName ?? '').split(',').filter(Boolean).sort(),
    ...(memberOf?.length ? { groups: memberOf } : {}),
  };
}

/** Users and named policies on RustFS and MinIO. */
export class Identities implements IdentityApi {
  readonly #client: ApiClient;
  readonly #dialect: Dialect;
  /** Many buckets that go at once share one listing. */
  readonly #users = new SharedRead(() => this.#readUsers(), 0);

  constructor(client: ApiClient, dialect: Dialect) {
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

  async writeUser({ accessKey, secretKey }: Keys, enabled = true): Promise<void> {
    const body = await this.#dialect.seal(this.#client, JSON.stringify({ secretKey, status: statusOf(enabled) }));
    await this.#client.send({
      ...this.#call('write user', 'PUT', 'add-user', { accessKey }),
      body,
      secrets: [secretKey],
    });
  }

  async attachPolicies(accessKey: string, policies: string[]): Promise<void> {
    const query = { policyName: policies.join(','), userOrGroup: accessKey, isGroup: 'false' };
    await this.#client.send(this.#call('attach policies', 'PUT', this.#dialect.attachRoute, query));
  }

  async serviceAccountsOf(user: string): Promise<string[]> {
    const call = this.#call('list service accounts', 'GET', 'list-service-accounts', { user });
    const listing = await readSealed(this.#client, this.#dialect, call, (reply) => 'accounts' in reply);
    return elements(listing, 'accounts')
      .map((account) => textOf(account, 'accessKey'))
      .sort();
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
