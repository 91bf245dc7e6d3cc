import type { Backend } from '../backends/backend.ts';
import { RESERVED_NAME_PREFIX } from '../schemas/fields.ts';
import { itemResourceName, ITEMS, type ItemKind } from '../schemas/items/all.ts';
import { defined } from '../schemas/json.ts';
import { formatProblems, validate } from '../schemas/validate.ts';

/** Sorted by name, and without what is Tenantry's own. */
export function theirs<T>(entries: Iterable<[string, T]> = []): [string, T][] {
  return [...entries].filter(([name]) => !name.startsWith(RESERVED_NAME_PREFIX)).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** Something on the server that no entry says. */
export interface LeftOut {
  kind: ItemKind;
  /** Missing if it is about many. */
  name?: string;
  text: string;
}

const NOUNS: Record<ItemKind, string> = {
  Tier: 'tier',
  EventTarget: 'event target',
  Policy: 'policy',
  User: 'user',
  Group: 'group',
  Bucket: 'bucket',
  AccessKey: 'key',
};

/** What a person must add or know, as a live server is read into the lists of a Tenant. */
export class Survey {
  readonly backend: Backend;
  readonly parallelism: number;
  readonly secrets: string[] = [];
  readonly leftOut: LeftOut[] = [];
  /** Buckets that a cluster owns are read too. */
  readonly takesOwned: boolean;
  readonly #tenant: string;

  constructor(backend: Backend, tenant: string, parallelism: number, { takesOwned = false } = {}) {
    this.takesOwned = takesOwned;
    this.backend = backend;
    this.#tenant = tenant;
    this.parallelism = parallelism;
  }

  leaveOut(kind: ItemKind, name: string, why: string): void {
    this.leftOut.push({ kind, name, text: `${NOUNS[kind]} ${name}: ${why}` });
  }

  /** The entry in a list of one, or an empty list and a note. `part`: what is left out then, if not all of it. */
  entry(kind: ItemKind, fields: { name: string }, part?: string): object[] {
    const entry = defined({ ...fields, adopt: true });
    const problems = validate(ITEMS[kind].entries.items, entry);
    if (problems.length > 0) this.leaveOut(kind, fields.name, (part ? `its ${part}: ` : '') + formatProblems(problems));
    return problems.length > 0 ? [] : [entry];
  }

  /** The name of a Secret that several entries may share. */
  secretFor(purpose: string, contents: string): string {
    const name = itemResourceName(this.#tenant, 'Bucket', purpose).replace('.', '-');
    if (!this.secrets.includes(`${name}: ${contents}`)) this.secrets.push(`${name}: ${contents}`);
    return name;
  }

  /** `contents`: what its Secret must hold, since servers reveal no keys. */
  entryWithSecret(kind: ItemKind, fields: { name: string }, contents: string): object[] {
    const name = itemResourceName(`${this.#tenant}-${kind.toLowerCase()}`, kind, fields.name).replace('.', '-');
    const withSecret = { ...fields, credsSecret: { name } };
    const kept = this.entry(kind, withSecret);
    if (kept.length > 0) this.secrets.push(`${name}: ${contents}`);
    return kept;
  }
}
