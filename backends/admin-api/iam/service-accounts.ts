import { createHash, randomBytes } from 'node:crypto';
import { permanent } from '../../../failures/failure.ts';
import { portablePolicy } from '../../../s3-documents/policy.ts';
import { elements, textOf } from '../../../s3-documents/xml.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import { isObject, parseJson, type JsonObject } from '../../../schemas/values/json.ts';
import type { Keys } from '../../contract/backend.ts';
import type { ApiClient, Call } from '../../http/api-client.ts';
import { descriptionOf, ringNameOf } from '../../contract/keyring.ts';
import type { ForeignKey, FoundKey, KeyGrants, KeyOwner, Keyring } from '../../contract/keyring.ts';
import { adminCall, readSealed, type Dialect } from '../dialect.ts';
import { policyFor, rightsIn } from '../../s3/key-policy.ts';
import type { Identities } from './identities.ts';
import { newSecretKey, onceItWorks } from './user-keyring.ts';
import { isDistinguishedName } from '../../ldap.ts';
import type { SignIn } from '../../contract/directory.ts';

/** A stored format. MinIO allows a service account 20 characters, of which the last 5 are random. */
const stemOf = (name: string): string =>
  RESERVED_NAME_PREFIX + createHash('sha256').update(name).digest('base64url').slice(0, 11);

const ringOf = (stem: string, parent: string): string => `${stem} of ${parent}`;

/** The name of the keyring that made the service account, if a keyring did. */
export const keyringOfAccount = (accessKey: string, parent: string): string | undefined =>
  accessKey.startsWith(RESERVED_NAME_PREFIX) ? ringOf(accessKey.slice(0, -5), parent) : undefined;

export const isOn = (status: string): boolean => ['on', 'enabled'].includes(status);

export interface ServiceAccount {
  parent: string;
  enabled: boolean;
  policy?: JsonObject;
  /** Only an export has this. */
  signIn?: SignIn;
}

export function accountCall(dialect: Dialect, verb: string, method: Call['method'], accessKey: string): Call {
  const call = adminCall(dialect, `${verb} service account`, method, [`${verb}-service-account`], { accessKey });
  return { ...call, absent: ['XMinioInvalidIAMCredentials', 'NoSuchResource'] };
}

type Exported = (accessKey: string) => Promise<ServiceAccount | undefined>;

/** Keys that have a user's rights, or some of them. */
export class ServiceAccounts {
  readonly #client: ApiClient;
  readonly #dialect: Dialect;
  readonly #identities: Identities;
  readonly #usesLdap: () => Promise<boolean>;
  readonly #exported: Exported | undefined;

  constructor(
    client: ApiClient,
    dialect: Dialect,
    identities: Identities,
    usesLdap: () => Promise<boolean>,
    exported?: Exported,
  ) {
    this.#exported = exported;
    this.#usesLdap = usesLdap;
    this.#client = client;
    this.#dialect = dialect;
    this.#identities = identities;
  }

  keyring(owner: KeyOwner, parent: string): Keyring {
    const [stem, description] = [stemOf(ringNameOf(owner)), descriptionOf(owner)];
    const add = ({ accessKey, secretKey }: Keys, grants: KeyGrants): Promise<void> => {
      const call = {
        ...adminCall(this.#dialect, 'add service account', 'PUT', ['add-service-account']),
        secrets: [secretKey],
      };
      return this.#send(call, {
        accessKey,
        secretKey,
        targetUser: parent,
        description,
        policy: this.#documentFor(grants),
      });
    };
    return {
      name: ringOf(stem, parent),
      hasIssued: (accessKey) => accessKey.startsWith(stem),
      list: async () => (await this.#accountsOf(parent)).filter((accessKey) => accessKey.startsWith(stem)),
      read: async (accessKey, secretKey) => {
        const found = await this.#read(accessKey);
        if (!found) return undefined;
        // An LDAP user is asked for by login name, and given back as a DN.
        const isInLdap = isDistinguishedName(found.parent);
        const isTheirs = isInLdap
          ? accessKey.startsWith(stem) || (await this.#accountsOf(parent)).includes(accessKey)
          : found.parent === parent;
        if (!isTheirs) return undefined;
        const isTried = found.enabled && secretKey !== undefined && (isInLdap || (await this.#userOf(parent))?.enabled);
        const hasSecret = isTried ? await this.#identities.stillWorks({ accessKey, secretKey }) : undefined;
        return { ...found, isOnRing: accessKey.startsWith(stem), hasSecret };
      },
      issue: async (grants) => {
        const keys = { accessKey: stem + randomBytes(4).toString('base64url').slice(0, 5), secretKey: newSecretKey() };
        await add(keys, grants);
        return onceItWorks(keys, this.#identities);
      },
      bring: async (keys, grants, found) => {
        if (found) return this.#update(keys.accessKey, grants, { newSecretKey: keys.secretKey });
        const other = await this.#read(keys.accessKey);
        if (!other) return add(keys, grants);
        throw permanent(
          'AlreadyExists',
          `${keys.accessKey} is a service account of ${other.parent}, and cannot move: bring another access key`,
        );
      },
      grant: (accessKey, grants) => this.#update(accessKey, grants),
      release: (accessKey) => this.#update(accessKey, []),
      setEnabled: (accessKey, enabled, grants) =>
        this.#update(accessKey, grants, { newStatus: enabled ? 'on' : 'off' }),
      remove: async (accessKey) =>
        void (await this.#client.send(accountCall(this.#dialect, 'delete', 'DELETE', accessKey))),
    };
  }

  /** The user's generated service accounts, each as its keyring and its access key. */
  async generatedFor(parent: string): Promise<[string, string][]> {
    return (await this.#accountsOf(parent)).flatMap((accessKey) => {
      const keyring = keyringOfAccount(accessKey, parent);
      return keyring ? [[keyring, accessKey] as [string, string]] : [];
    });
  }

  async foreign(users: string[]): Promise<ForeignKey[]> {
    const keys: ForeignKey[] = [];
    for (const user of users) {
      for (const accessKey of await this.#identities.serviceAccountsOf(user)) {
        const found = accessKey.startsWith(RESERVED_NAME_PREFIX) ? undefined : await this.#read(accessKey);
        if (found) keys.push({ ...found, accessKey, label: accessKey });
      }
    }
    return keys;
  }

  async #accountsOf(user: string): Promise<string[]> {
    if (await this.#userOf(user)) return this.#identities.serviceAccountsOf(user);
    if (!(await this.#usesLdap())) return [];
    const query = { userDN: user, listType: 'svcacc-only' };
    const call = adminCall(this.#dialect, 'list LDAP keys', 'GET', ['idp', 'ldap', 'list-access-keys'], query);
    const listing = await readSealed(
      this.#client,
      this.#dialect,
      { ...call, absent: [this.#dialect.noSuchUser] },
      isObject,
    );
    return elements(listing, 'serviceAccounts').map((account) => textOf(account, 'accessKey'));
  }

  async describe(accessKey: string): Promise<ServiceAccount | undefined> {
    const exported = await this.#exported?.(accessKey);
    if (exported) return exported;
    const call = accountCall(this.#dialect, 'info', 'GET', accessKey);
    const info = await readSealed(this.#client, this.#dialect, call, (reply) => 'parentUser' in reply);
    if (!info) return undefined;
    const policy = info.impliedPolicy ? undefined : parseJson(textOf(info, 'policy'));
    const enabled = isOn(textOf(info, 'accountStatus'));
    return { parent: textOf(info, 'parentUser'), enabled, policy: isObject(policy) ? policy : undefined };
  }

  async #read(accessKey: string): Promise<(FoundKey & { parent: string }) | undefined> {
    const account = await this.describe(accessKey);
    if (!account) return undefined;
    const { parent, enabled, policy } = account;
    return {
      parent,
      enabled,
      isOnRing: false,
      ...(policy
        ? { ...rightsIn(policy, this.#dialect.policies.serviceAccount), policy }
        : { grants: undefined, hasOtherRights: false }),
    };
  }

  /** Always with the policy: MinIO drops it at an update that has none, and the key then has all its user's rights. */
  #update(
    accessKey: string,
    grants: KeyGrants,
    change: { newSecretKey?: string; newStatus?: string } = {},
  ): Promise<void> {
    const call = {
      ...accountCall(this.#dialect, 'update', 'POST', accessKey),
      absent: [],
      secrets: [change.newSecretKey ?? ''],
    };
    return this.#send(call, { ...change, newPolicy: this.#documentFor(grants) ?? {} });
  }

  #documentFor(grants: KeyGrants): JsonObject | undefined {
    return grants && portablePolicy(grants[0]?.policy ?? policyFor(grants, this.#dialect.policies.serviceAccount));
  }

  /** Root is in no list of users. */
  async #userOf(accessKey: string): Promise<{ enabled: boolean } | undefined> {
    const isRoot = accessKey === (await this.#client.connection.rootKeys()).accessKey;
    return isRoot ? { enabled: true } : this.#identities.readUser(accessKey);
  }

  async #send(call: Call, content: object): Promise<void> {
    await this.#client.send({ ...call, body: await this.#dialect.seal(this.#client, JSON.stringify(content)) });
  }
}
