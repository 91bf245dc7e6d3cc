import type { TSchema } from '@sinclair/typebox';
import pLimit from 'p-limit';
import { itemResourceName } from '../../functions/compose/children.ts';
import { BucketEntry } from '../../schemas/bucket.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { defined, type JsonObject } from '../../schemas/json.ts';
import { Lifecycle } from '../../schemas/lifecycle.ts';
import { PolicyEntry } from '../../schemas/policy.ts';
import { formatBytes } from '../../schemas/quantity.ts';
import type { ItemKind, TenantSpec } from '../../schemas/tenant.ts';
import { TierEntry } from '../../schemas/tier.ts';
import { UserEntry } from '../../schemas/user.ts';
import { formatProblems, validate } from '../../schemas/validate.ts';
import type { Backend } from '../../backends/backend.ts';
import type { Feature } from '../../backends/capabilities.ts';
import { portablePolicy } from '../../s3-documents/policy.ts';
import { anonymousLevelOf, readSettings, SETTINGS } from '../../engine/kinds/bucket/settings.ts';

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
    return byName(await identities?.listPolicies())
      .filter(([name]) => !isReserved(name) && !capabilities.builtInPolicies.includes(name))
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
    const { buckets, settings, capabilities } = this.#backend;
    const found = await buckets.findByName(name);
    if (!found || found.marks.length > 0) {
      this.leftOut.push(
        `bucket ${name}: ${found ? `a cluster already owns it (${found.marks.join(', ')})` : 'it has no global name'}`,
      );
      return [];
    }
    const has = (feature: Feature): boolean => !capabilities.lacks.includes(feature);
    const { policy, versioning, retention, encryption, quota, tags, lifecycle } = await readSettings(
      settings,
      name,
      SETTINGS,
    );
    for (const extra of await buckets.extrasOf(name)) this.leftOut.push(`bucket ${name}: ${extra}`);
    const level = policy ? anonymousLevelOf(policy, name) : 'Private';
    const entry = defined({
      name,
      // Said outright, so that a plan notices when someone changes them by hand.
      anonymous: has('anonymous access') ? level : undefined,
      versioning: has('versioning') ? (versioning ?? false) : undefined,
      policy: policy && !level ? { inline: portablePolicy(policy) } : undefined,
      objectLock: (await buckets.hasObjectLock(name)) || undefined,
      objectLockConfiguration: retention,
      encryption,
      quota: quota && { size: formatBytes(quota) },
      tags,
      lifecycle: lifecycle && this.#expressible(Lifecycle, `bucket ${name}: its lifecycle`, { rules: lifecycle })[0],
      adopt: true,
    });
    return this.#expressible(BucketEntry, `bucket ${name}`, entry);
  }
}
