import { lazy } from '../../../concurrency/lazy.ts';
import { asFailure, Failure } from '../../../failures/failure.ts';
import type { JsonObject } from '../../../schemas/values/json.ts';
import type { GroupApi, Keys, UserFacts } from '../../contract/backend.ts';
import { isWorthIt, type Wanted } from '../../contract/bulk.ts';
import { exportIam, type IamExport } from './iam-export.ts';
import { Identities } from './identities.ts';
import type { KeyTurns, TryKey } from './key-turns.ts';
import type { PolicyListings } from './policy-listings.ts';
import { NO_SUCH_ACCOUNT } from './service-accounts.ts';
import { SITE_REPLICATOR } from '../../contract/replication.ts';
import type { AdminApi } from '../client.ts';
import { grouped } from '../../../schemas/values/maps.ts';

/** What is kept from one resync of a server to the next. */
export interface ResyncState {
  /** Missing for a server whose policies must not be listed again and again. */
  policies: PolicyListings | undefined;
  keys: KeyTurns;
}

/** Reads users, groups and policies from one listing or export, and asks `real` about whatever that lacks. */
export class BulkIdentities extends Identities {
  /** Resolves to undefined where an export is not worth its cost. */
  readonly tryExport: () => Promise<IamExport | Failure | undefined>;
  readonly #real: Identities;
  readonly #users: () => Promise<Map<string, UserFacts> | undefined>;
  readonly #listedPolicies: () => Promise<Map<string, JsonObject> | undefined>;
  readonly #keyTries: () => Promise<TryKey | undefined>;
  /** Root's access key, if the export has all of root's service accounts. MinIO leaves out that of site replication. */
  readonly #rootIfWhole: () => Promise<string | undefined>;
  readonly #accountsByUser = lazy(async () => {
    const accounts = [...((await this.exported())?.accounts ?? [])];
    return grouped(accounts.map(([accessKey, { parent }]) => [parent, accessKey]));
  });

  /** `admin` cannot write. */
  constructor(admin: AdminApi, real: Identities, wanted: () => Wanted, resync: ResyncState) {
    super(admin);
    const { client, dialect } = admin;
    this.#real = real;
    this.#rootIfWhole = lazy(async () => {
      const { accessKey } = await client.connection.rootKeys();
      const options = { query: { accessKey: SITE_REPLICATOR }, absent: NO_SUCH_ACCOUNT };
      const call = admin.call('info service account', 'GET', ['info-service-account'], options);
      const hasUnexported = await client.send(call).catch(() => true);
      // For a key that is itself a service account, the server lists the service accounts of its user.
      return hasUnexported || (await this.exported())?.accounts.has(accessKey) ? undefined : accessKey;
    });
    const listed = lazy(async () =>
      isWorthIt(wanted().identities, 0) ? real.listUsers().catch(() => undefined) : undefined,
    );
    this.tryExport = lazy(async () => {
      const { identities, isRoutine } = wanted();
      // An export has every secret in the clear, so no resync takes one. While RustFS exports, it may lose a policy.
      if (isRoutine || (identities < Infinity && dialect.mayForgetPolicies)) return undefined;
      if (identities < Infinity && !isWorthIt(identities, (await listed())?.size ?? Infinity)) return undefined;
      return real.loadingPolicies(() => exportIam(admin)).catch(asFailure);
    });
    this.#users = lazy(async () => (await this.#exportedWithoutLdap())?.users ?? listed());
    this.#listedPolicies = lazy(async () => {
      const { identities, isRoutine } = wanted();
      return isRoutine ? resync.policies?.take(identities, (await listed())?.size ?? Infinity) : undefined;
    });
    this.#keyTries = lazy(async () => {
      const { keys, isRoutine } = wanted();
      // The list of users is what shows a key that was removed or disabled.
      return isRoutine && keys && (await listed()) ? resync.keys.forResync(keys) : undefined;
    });
  }

  async exported(): Promise<IamExport | undefined> {
    const attempt = await this.tryExport();
    return attempt instanceof Failure ? undefined : attempt;
  }

  /** Answers from the export where there is one, and otherwise from `real`. */
  exportedGroups(real: GroupApi): GroupApi {
    return {
      ...real,
      list: async () => {
        const exported = await this.#exportedWithoutLdap();
        return exported ? [...exported.groups.keys()] : real.list();
      },
      read: async (name) => (await this.#exportedWithoutLdap())?.groups.get(name) ?? real.read(name),
    };
  }

  override async listPolicies(): Promise<Map<string, JsonObject>> {
    return (await this.exported())?.policies ?? this.#real.listPolicies();
  }

  override async readPolicy(name: string): Promise<JsonObject | undefined> {
    const policies = (await this.exported())?.policies ?? (await this.#listedPolicies());
    return policies?.get(name) ?? this.#real.readPolicy(name);
  }

  override async stillWorks(keys: Keys): Promise<boolean> {
    return (await this.#keyTries())?.(keys) ?? this.keyWorks(keys);
  }

  override async listUsers(): Promise<Map<string, UserFacts>> {
    return (await this.#users()) ?? this.#real.listUsers();
  }

  override recentUsers(): Promise<Map<string, UserFacts>> {
    return this.listUsers();
  }

  override recentServiceAccounts(user?: string): Promise<Map<string, string[]> | undefined> {
    return this.#real.recentServiceAccounts(user);
  }

  override async readUser(accessKey: string): Promise<UserFacts | undefined> {
    return (await this.#users())?.get(accessKey) ?? this.#real.readUser(accessKey);
  }

  override async serviceAccountsOf(user: string): Promise<string[]> {
    const exported = await this.exported();
    const isWhole = exported && (exported.users.has(user) || (await this.#rootIfWhole()) === user);
    return isWhole ? ((await this.#accountsByUser()).get(user) ?? []).toSorted() : this.#real.serviceAccountsOf(user);
  }

  /** With LDAP, the server's lists have the directory's people and groups too. */
  async #exportedWithoutLdap(): Promise<IamExport | undefined> {
    const exported = await this.exported();
    return exported?.outsiders.some(({ type }) => type.startsWith('LDAP')) ? undefined : exported;
  }
}
