import pMap from 'p-map';
import { SharedRead } from '../../../concurrency/shared-read.ts';
import { unexpectedReply } from '../../../failures/classify.ts';
import { transient, asFailure } from '../../../failures/failure.ts';
import { element, textOf } from '../../../s3-documents/xml.ts';
import type { Keys } from '../../contract/backend.ts';
import type { KeyGrant } from '../../contract/keyring.ts';
import { comesToHold } from '../../../concurrency/comes-to-hold.ts';
import { KEY_SHOWS_MS, SETTING_SHOWS_MS } from '../late.ts';
import type { PolicyDialect } from '../../s3/key-policy.ts';
import type { IamClient } from './client.ts';
import { isOurs, Policies, type GiveOptions } from './policies.ts';
import { isWithin } from '../../grant-sets.ts';
import { unlessCode } from '../../../failures/overlook.ts';

const PARALLEL_READS = 4;

export interface IamKey {
  accessKey: string;
  user: string;
  enabled: boolean;
  createdAt?: string;
}

/** IAM users, and their keys. */
export class Users {
  readonly policies: Policies;
  readonly #iam: IamClient;
  /** Each key's user, remembered from lists, since no call that every server has tells it. */
  #userOf = new Map<string, string>();
  readonly #searches = new SharedRead(async () => {
    this.#userOf = new Map((await this.allKeys()).map(({ accessKey, user }) => [accessKey, user]));
  }, 0);

  /** `dialect`: of its managed policies. */
  constructor(iam: IamClient, dialect: PolicyDialect) {
    this.#iam = iam;
    this.policies = new Policies(iam, dialect);
  }

  async keysOf(user: string): Promise<IamKey[]> {
    const listed = await this.#iam.list('ListAccessKeys', 'AccessKeyMetadata', { UserName: user });
    return (listed ?? []).map((key) => ({
      accessKey: textOf(key, 'AccessKeyId'),
      user,
      enabled: key.Status !== 'Inactive',
      createdAt: textOf(key, 'CreateDate') || undefined,
    }));
  }

  /** One call for each user that is wanted. */
  async allKeys(isWanted: (user: string) => boolean = () => true): Promise<IamKey[]> {
    const users = (await this.#iam.list('ListUsers', 'Users', { MaxItems: '1000' })) ?? [];
    const names = users.map((user) => textOf(user, 'UserName')).filter(isWanted);
    return (await pMap(names, (user) => this.keysOf(user), { concurrency: PARALLEL_READS })).flat();
  }

  async keyOf(user: string | undefined, accessKey: string): Promise<IamKey | undefined> {
    return user === undefined ? undefined : (await this.keysOf(user)).find((key) => key.accessKey === accessKey);
  }

  async search(accessKey: string): Promise<IamKey | undefined> {
    const known = await this.keyOf(this.#userOf.get(accessKey), accessKey);
    if (known) return known;
    await this.#searches.fresh();
    return this.keyOf(this.#userOf.get(accessKey), accessKey);
  }

  async describe(UserName: string): Promise<{ arn?: string; hasBoundary: boolean } | undefined> {
    const reply = await this.#iam.call('GetUser', { UserName });
    const user = element(reply, 'User');
    return reply && { arn: textOf(user, 'Arn') || undefined, hasBoundary: Boolean(user.PermissionsBoundary) };
  }

  /** Resolves once the server shows the grants. */
  async grant(user: string, grants: KeyGrant[], options: GiveOptions = {}): Promise<void> {
    await this.policies.give(user, grants, options);
    // A late read may show the earlier policy alone, which looks as settled as the new one.
    const shows = async (): Promise<boolean> => {
      const { grants: found, hasOtherRights } = await this.policies.rightsOf(user);
      if (!isWithin(found, grants) || !isWithin(grants, found)) return false;
      return options.keepsOthers ? (await this.policies.of(user)).filter(isOurs).length === 1 : !hasOtherRights;
    };
    await comesToHold(shows, SETTING_SHOWS_MS);
  }

  /** The user has its policy before it has a key. Resolves once the server takes the key. */
  async issue(UserName: string, grants: KeyGrant[], description?: string): Promise<Keys> {
    await this.#iam.call('CreateUser', { UserName }).catch(unlessCode('EntityAlreadyExists'));
    await comesToHold(async () => (await this.describe(UserName)) !== undefined, KEY_SHOWS_MS);
    await this.policies.leaveGroups(UserName);
    await this.grant(UserName, grants, { description });
    const key = element(await this.#iam.call('CreateAccessKey', { UserName }), 'AccessKey');
    const keys = { accessKey: textOf(key, 'AccessKeyId'), secretKey: textOf(key, 'SecretAccessKey') };
    if (!keys.accessKey || !keys.secretKey) throw unexpectedReply('iam CreateAccessKey');
    this.#userOf.set(keys.accessKey, UserName);
    const works = async (): Promise<boolean> =>
      (await this.takes(keys)) === true && (await this.keyOf(UserName, keys.accessKey)) !== undefined;
    if (await comesToHold(works, KEY_SHOWS_MS)) return keys;
    throw transient('Progressing', `the server does not take the new key ${keys.accessKey} yet`);
  }

  /** Whether the server takes the secret key as that access key's. Undefined if it does not know the access key yet. */
  async takes(keys: Keys): Promise<boolean | undefined> {
    try {
      await this.#iam.call('ListUsers', { MaxItems: '1' }, keys);
      return true;
    } catch (error) {
      const { reason, details } = asFailure(error);
      if (reason === 'AccessDenied') return true;
      if (reason !== 'InvalidCredentials') throw error;
      return details.code === 'SignatureDoesNotMatch' ? false : undefined;
    }
  }

  async setEnabled({ user, accessKey }: IamKey, enabled: boolean): Promise<void> {
    const Status = enabled ? 'Active' : 'Inactive';
    await this.#iam.call('UpdateAccessKey', { UserName: user, AccessKeyId: accessKey, Status });
    await comesToHold(async () => (await this.keyOf(user, accessKey))?.enabled === enabled, SETTING_SHOWS_MS);
  }

  async removeKey(user: string, accessKey: string): Promise<void> {
    await this.#iam.call('DeleteAccessKey', { UserName: user, AccessKeyId: accessKey });
    this.#userOf.delete(accessKey);
    await comesToHold(async () => !(await this.keyOf(user, accessKey)), SETTING_SHOWS_MS);
  }

  async remove(UserName: string): Promise<void> {
    if (!(await this.describe(UserName))) return;
    for (const { accessKey } of await this.keysOf(UserName)) await this.removeKey(UserName, accessKey);
    await this.policies.clear(UserName);
    await this.#iam.call('DeleteUser', { UserName });
  }
}
