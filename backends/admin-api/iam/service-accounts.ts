import { createHash, randomBytes } from 'node:crypto';
import { permanent } from '../../../failures/failure.ts';
import { portablePolicy } from '../../../s3-documents/policy.ts';
import { elements, textOf } from '../../../s3-documents/xml.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import { isObject, parseJson, type JsonObject } from '../../../schemas/values/json.ts';
import type { Keys } from '../../contract/backend.ts';
import { descriptionOf, ringNameOf } from '../../contract/keyring.ts';
import type { ForeignKey, FoundKey, KeyGrants, KeyOwner, Keyring } from '../../contract/keyring.ts';
import { policyFor, rightsIn, type PolicyDialect } from '../../s3/key-policy.ts';
import type { Identities } from './identities.ts';
import { newSecretKey, onceItWorks } from './user-keyring.ts';
import { isDistinguishedName } from '../../ldap.ts';
import type { SignIn } from '../../contract/directory.ts';
import type { AdminApi } from '../client.ts';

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

export const NO_SUCH_ACCOUNT = ['XMinioInvalidIAMCredentials', 'NoSuchResource'];

type AccountChange = { newSecretKey?: string; newStatus?: string };
type Exported = (accessKey: string) => Promise<ServiceAccount | undefined>;

/** Keys that have a user's rights, or some of them. */
export class ServiceAccounts {
  readonly #admin: AdminApi;
  readonly #policyDialect: PolicyDialect;
  readonly #identities: Identities;
  readonly #usesLdap: () => Promise<boolean>;
  readonly #exported: Exported | undefined;

  constructor(admin: AdminApi, identities: Identities, usesLdap: () => Promise<boolean>, exported?: Exported) {
    this.#admin = admin;
    this.#policyDialect = admin.dialect.policies.serviceAccount;
    this.#identities = identities;
    this.#usesLdap = usesLdap;
    this.#exported = exported;
  }

  keyring(owner: KeyOwner, parent: string): Keyring {
    const [stem, description] = [stemOf(ringNameOf(owner)), descriptionOf(owner)];
    const add = async ({ accessKey, secretKey }: Keys, grants: KeyGrants): Promise<void> => {
      const account = { accessKey, secretKey, targetUser: parent, description, policy: this.#documentFor(grants) };
      const body = await this.#admin.seal(JSON.stringify(account));
      await this.#admin.send('add service account', 'PUT', ['add-service-account'], { body, secrets: [secretKey] });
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
      remove: (accessKey) => {
        const options = { query: { accessKey }, absent: NO_SUCH_ACCOUNT };
        return this.#admin.send('delete service account', 'DELETE', ['delete-service-account'], options);
      },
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
    const options = { query: { userDN: user, listType: 'svcacc-only' }, absent: [this.#admin.dialect.noSuchUser] };
    const route = ['idp', 'ldap', 'list-access-keys'];
    const listing = await this.#admin.getSealed('list LDAP keys', route, options, isObject);
    return elements(listing, 'serviceAccounts').map((account) => textOf(account, 'accessKey'));
  }

  async describe(accessKey: string): Promise<ServiceAccount | undefined> {
    const exported = await this.#exported?.(accessKey);
    if (exported) return exported;
    const options = { query: { accessKey }, absent: NO_SUCH_ACCOUNT };
    const isAccount = (reply: JsonObject): boolean => 'parentUser' in reply;
    const info = await this.#admin.getSealed('info service account', ['info-service-account'], options, isAccount);
    if (!info) return undefined;
    const policy = info.impliedPolicy ? undefined : parseJson(textOf(info, 'policy'));
    const enabled = isOn(textOf(info, 'accountStatus'));
    return { parent: textOf(info, 'parentUser'), enabled, policy: isObject(policy) ? policy : undefined };
  }

  async #read(accessKey: string): Promise<(FoundKey & { parent: string }) | undefined> {
    const account = await this.describe(accessKey);
    if (!account) return undefined;
    const { parent, enabled, policy } = account;
    if (!policy) return { parent, enabled, isOnRing: false, grants: undefined, hasOtherRights: false };
    return { parent, enabled, isOnRing: false, ...rightsIn(policy, this.#policyDialect), policy };
  }

  /** Always with the policy: MinIO drops it at an update that has none, and the key then has all its user's rights. */
  async #update(accessKey: string, grants: KeyGrants, change: AccountChange = {}): Promise<void> {
    const body = await this.#admin.seal(JSON.stringify({ ...change, newPolicy: this.#documentFor(grants) ?? {} }));
    const options = { query: { accessKey }, body, secrets: [change.newSecretKey ?? ''] };
    await this.#admin.send('update service account', 'POST', ['update-service-account'], options);
  }

  #documentFor(grants: KeyGrants): JsonObject | undefined {
    return grants && portablePolicy(grants[0]?.policy ?? policyFor(grants, this.#policyDialect));
  }

  /** Root is in no list of users. */
  async #userOf(accessKey: string): Promise<{ enabled: boolean } | undefined> {
    const isRoot = accessKey === (await this.#admin.client.connection.rootKeys()).accessKey;
    return isRoot ? { enabled: true } : this.#identities.readUser(accessKey);
  }
}
