import type { Backend } from '../../backends/contract/backend.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { itemResourceName, ITEMS, type ItemKind } from '../../schemas/kinds/items.ts';
import { defined } from '../../schemas/values/json.ts';
import { formatProblems, validate } from '../../schemas/validation/validate.ts';
import type { ExportedKey } from '../../backends/contract/objects.ts';
import { EVERYTHING, inBulk } from '../../backends/contract/bulk.ts';
import { reservedNameOf } from '../../backends/own-buckets.ts';

/** Sorted by name, and without what is Tenantry's own. */
export function theirs<T>(entries: Iterable<[string, T]> = []): [string, T][] {
  return [...entries]
    .filter(([name]) => !reservedNameOf(name).startsWith(RESERVED_NAME_PREFIX))
    .sort(([a], [b]) => (a < b ? -1 : 1));
}

/** Something on the server that no entry says. */
export interface LeftOut {
  kind: ItemKind;
  /** Missing if it is about many. */
  name?: string;
  /** It has no entry at all. */
  isWhole?: boolean;
  text: string;
}

const nounOf = (kind: ItemKind): string => ITEMS[kind].noun ?? kind.toLowerCase();

/** What a person must add or know, as a live server is read into the lists of a Tenant. */
export class Survey {
  readonly backend: Backend;
  readonly parallelism: number;
  /** By name, the Secrets that entries refer to. */
  readonly secrets = new Map<string, Record<string, string>>();
  /** What has a key that its entry leaves as it is. */
  readonly unmanagedKeys = new Set<string>();
  readonly leftOut: LeftOut[] = [];
  /** Buckets that a cluster owns are read too. */
  readonly takesOwned: boolean;
  /** Entries also rule out the settings that the server does not have. */
  readonly pins: boolean;
  /** By name, the owner marks of the buckets that a cluster owns. */
  readonly marks = new Map<string, string>();
  readonly #tenant: string;
  /** Entries get a Secret where the server gives the key. */
  readonly #takesSecrets: boolean;
  #exported: Promise<Map<string, ExportedKey>> | undefined;

  constructor(
    backend: Backend,
    tenant: string,
    parallelism: number,
    { takesOwned = false, takesSecrets = false, pins = false, wanted = EVERYTHING } = {},
  ) {
    this.#takesSecrets = takesSecrets;
    this.takesOwned = takesOwned;
    this.pins = pins;
    this.backend = inBulk(backend, () => wanted);
    this.#tenant = tenant;
    this.parallelism = parallelism;
  }

  leaveOut(kind: ItemKind, name: string, why: string, isWhole = true): void {
    this.leftOut.push({ kind, name, isWhole, text: `${nounOf(kind)} ${name}: ${why}` });
  }

  /** The entry in a list of one, or an empty list and a note. `part`: what is left out then, if not all of it. */
  entry(kind: ItemKind, fields: { name: string }, part?: string): object[] {
    const entry = defined({ ...fields, adopt: true });
    const problems = validate(ITEMS[kind].entries.items, entry);
    if (problems.length > 0)
      this.leaveOut(kind, fields.name, (part ? `its ${part}: ` : '') + formatProblems(problems), !part);
    return problems.length > 0 ? [] : [entry];
  }

  exportedKeys(): Promise<Map<string, ExportedKey>> {
    return (this.#exported ??= this.backend.exportKeys?.() ?? Promise.resolve(new Map<string, ExportedKey>()));
  }

  /** `values`: its Secret, if the server gives that. `otherwise`: what the entry says in place of one. */
  entryWithSecret(
    kind: ItemKind,
    fields: { name: string },
    values: Record<string, string> | undefined,
    otherwise: object = {},
  ): object[] {
    const name = itemResourceName(`${this.#tenant}-${kind.toLowerCase()}`, kind, fields.name).replace('.', '-');
    const secret = this.#takesSecrets ? values : undefined;
    const kept = this.entry(kind, { ...fields, ...(secret ? { credsSecret: { name } } : otherwise) });
    if (kept.length > 0 && secret) this.secrets.set(name, secret);
    else if (kept.length > 0) this.unmanagedKeys.add(`${nounOf(kind)} ${fields.name}`);
    return kept;
  }

  async entryWithKey(kind: ItemKind, fields: { name: string }, accessKey: string): Promise<object[]> {
    const { secretKey } = (this.#takesSecrets && (await this.exportedKeys()).get(accessKey)) || {};
    const values = secretKey === undefined ? undefined : { accesskey: accessKey, secretkey: secretKey };
    return this.entryWithSecret(kind, fields, values, { accessKey });
  }
}
