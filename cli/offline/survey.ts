import type { TSchema } from '@sinclair/typebox';
import equal from 'fast-deep-equal';
import pLimit from 'p-limit';
import { itemResourceName } from '../../functions/compose/children.ts';
import { BucketEntry } from '../../schemas/bucket.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { defined, type JsonObject } from '../../schemas/json.ts';
import { PolicyEntry } from '../../schemas/policy.ts';
import type { ItemKind, TenantSpec } from '../../schemas/tenant.ts';
import { TierEntry } from '../../schemas/tier.ts';
import { UserEntry } from '../../schemas/user.ts';
import { formatProblems, validate } from '../../schemas/validate.ts';
import { NO_READER, type Backend } from '../../backends/backend.ts';
import { accessTo } from '../../engine/kinds/bucket/observe-settings.ts';
import { SETTINGS } from '../../engine/kinds/bucket/settings/all.ts';
import type { BucketSetting } from '../../engine/kinds/bucket/settings/setting.ts';
import { asFailure } from '../../failures/failure.ts';
import { canonicalPolicy, portablePolicy } from '../../s3-documents/policy.ts';

const isReserved = (name: string): boolean => name.startsWith(RESERVED_NAME_PREFIX);
const byName = <T>(entries: Iterable<[string, T]> = []): [string, T][] =>
  [...entries].sort(([a], [b]) => (a < b ? -1 : 1));

/** Reads a live server into the lists of a Tenant, and notes what a person must add or know. */
export class Survey {
  readonly secrets: string[] = [];
  readonly leftOut: string[] = [];
  readonly #backend: Backend;
  readonly #tenant: string;

  constructor(backend: Backend, tenant: string) {
    this.#backend = backend;
    this.#tenant = tenant;
  }

  async items(parallelism: number): Promise<Pick<TenantSpec, 'tiers' | 'policies' | 'users' | 'buckets'>> {
    const [tiers, policies, users] = [await this.#tiers(), await this.#policies(), await this.#users()];
    const names = (await this.#backend.buckets.list()).filter((name) => !isReserved(name)).sort();
    const buckets = (await pLimit(parallelism).map(names, (name) => this.#bucket(name))).flat();
    this.leftOut.sort();
    return Object.fromEntries(
      Object.entries({ tiers, policies, users, buckets }).filter(([, entries]) => entries.length > 0),
    );
  }

  /** The entry in a list of one, or an empty list and a note. */
  #expressible<T>(schema: TSchema, subject: string, entry: JsonObject): T[] {
    const problems = validate(schema, entry);
    if (problems.length > 0) this.leftOut.push(`${subject}: ${formatProblems(problems)}`);
    return problems.length > 0 ? [] : [entry as T];
  }

  #withSecret<T>(schema: TSchema, kind: ItemKind, entry: JsonObject & { name: string }, contents: string): T[] {
    const name = itemResourceName(`${this.#tenant}-${kind.toLowerCase()}`, kind, entry.name).replace('.', '-');
    const kept = this.#expressible<T>(schema, `${kind.toLowerCase()} ${entry.name}`, {
      ...entry,
      credsSecret: { name },
      adopt: true,
    });
    if (kept.length > 0) this.secrets.push(`${name}: ${contents}`);
    return kept;
  }

  async #tiers(): Promise<TierEntry[]> {
    const tiers = (await this.#backend.tiers?.list(true)) ?? [];
    return byName(tiers.map((tier) => [tier.name, tier])).flatMap(([, { name, type, ...target }]) => {
      const block = Object.fromEntries(Object.entries(target).filter(([, value]) => value));
      const keys = type === 'gcs' ? 'credentials.json' : 'accesskey and secretkey';
      return this.#withSecret<TierEntry>(
        TierEntry,
        'Tier',
        { name, type, [type]: block },
        `${keys} of the remote of tier ${name}`,
      );
    });
  }

  async #policies(): Promise<PolicyEntry[]> {
    const { identities, capabilities } = this.#backend;
    const policies = byName(await identities?.listPolicies());
    for (const [name, policy] of policies) {
      const stock = capabilities.builtInPolicies.get(name);
      if (stock && !equal(canonicalPolicy(stock), canonicalPolicy(policy)))
        this.leftOut.push(
          `policy ${name}: it is built in, and differs from the usual one: ${JSON.stringify(portablePolicy(policy))}`,
        );
    }
    return policies
      .filter(([name]) => !isReserved(name) && !capabilities.builtInPolicies.has(name))
      .flatMap(([name, policy]) =>
        this.#expressible<PolicyEntry>(PolicyEntry, `policy ${name}`, {
          name,
          document: { inline: portablePolicy(policy) },
          adopt: true,
        }),
      );
  }

  async #users(): Promise<UserEntry[]> {
    return byName(await this.#backend.identities?.listUsers()).flatMap(([name, { enabled, policies, groups }]) => {
      if (isReserved(name)) return [];
      if (groups) this.leftOut.push(`user ${name}: its groups ${groups.join(', ')}`);
      if (enabled)
        return this.#withSecret<UserEntry>(UserEntry, 'User', { name, policies }, `accesskey (${name}) and secretkey`);
      this.leftOut.push(`user ${name}: it is disabled, and declaring it would enable it`);
      return [];
    });
  }

  async #bucket(name: string): Promise<BucketEntry[]> {
    const { buckets } = this.#backend;
    const found = await buckets.findByName(name);
    if (!found || found.marks.length > 0) {
      this.leftOut.push(
        `bucket ${name}: ${found ? `a cluster already owns it (${found.marks.join(', ')})` : 'it has no global name'}`,
      );
      return [];
    }
    for (const extra of await buckets.extrasOf(name)) this.leftOut.push(`bucket ${name}: ${extra}`);
    const entry: BucketEntry = { name, objectLock: (await buckets.hasObjectLock(name)) || undefined };
    for (const setting of SETTINGS) Object.assign(entry, await this.#setting(setting, entry));
    return this.#expressible(BucketEntry, `bucket ${name}`, defined({ ...entry, adopt: true }));
  }

  /** A setting that cannot be read or written as a spec is named, and costs the bucket nothing else. */
  async #setting(setting: BucketSetting, entry: BucketEntry): Promise<Partial<BucketEntry>> {
    const access = accessTo(setting, { backend: this.#backend });
    const subject = `bucket ${entry.name}: its ${setting.fields[0]}`;
    try {
      const fields = access ? setting.toSpec(await access.read(entry.name), entry.name) : {};
      const isValid = validate(BucketEntry, defined(entry)).length === 0;
      return !isValid || this.#expressible(BucketEntry, subject, defined({ ...entry, ...fields })).length > 0
        ? fields
        : {};
    } catch (error) {
      if (asFailure(error).details.code !== NO_READER) throw error;
      this.leftOut.push(`bucket ${entry.name}: any ${setting.fields[0]} rules, which no key is allowed to read`);
      return {};
    }
  }
}
