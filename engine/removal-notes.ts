import type { RecordApi } from '../backends/backend.ts';
import { asFailure } from '../failures/failure.ts';
import { RESERVED_NAME_PREFIX } from '../schemas/fields.ts';
import type { ItemKind } from '../schemas/items/all.ts';
import { isObject, parseJson } from '../schemas/json.ts';
import { digestOf } from './digest.ts';
import type { Action } from './reconciler.ts';

/** A stored format. It is one for the whole server, since what was removed may come back in any cluster. */
export const RECORDS_BUCKET = `${RESERVED_NAME_PREFIX}records`;

/** A stored format: `removed/<kind>/<digest of its name on the server>`. */
export interface RemovalNote {
  /** When its access was ended. */
  at: string;
  /** Of a user: nobody but Tenantry had disabled it. */
  wasEnabled?: boolean;
}

const keyOf = (kind: ItemKind, name: string): string => `removed/${kind}/${digestOf(name)}`;

/** Access ends all the same. Without the note, the resource that comes back needs `adopt: true`. */
function unlessDenied(error: unknown): undefined {
  if (asFailure(error).reason !== 'AccessDenied') throw error;
  return undefined;
}

/**
 * Tells a resource that comes back that the user, group or bucket differs from its spec only because we ended its access.
 * One of these lasts for one reconcile, and knows what that has written.
 */
export class RemovalNotes {
  readonly #records: RecordApi;
  readonly #written = new Map<string, RemovalNote | undefined>();

  constructor(records: RecordApi) {
    this.#records = records;
  }

  async read(kind: ItemKind, name: string): Promise<RemovalNote | undefined> {
    const key = keyOf(kind, name);
    if (this.#written.has(key)) return this.#written.get(key);
    const fields = parseJson((await this.#records.get(RECORDS_BUCKET, key).catch(unlessDenied)) ?? '');
    if (!isObject(fields) || typeof fields.at !== 'string') return undefined;
    return { at: fields.at, wasEnabled: fields.wasEnabled === true };
  }

  async write(kind: ItemKind, name: string, wasEnabled?: boolean): Promise<void> {
    const note = { at: new Date().toISOString(), wasEnabled };
    await this.#records.put(RECORDS_BUCKET, keyOf(kind, name), JSON.stringify(note), true).catch(unlessDenied);
    this.#written.set(keyOf(kind, name), note);
  }

  async remove(kind: ItemKind, name: string): Promise<void> {
    await this.#records.remove(RECORDS_BUCKET, keyOf(kind, name)).catch(unlessDenied);
    this.#written.set(keyOf(kind, name), undefined);
  }
}

/** An older note is about an earlier resource. */
export function isSince(note: RemovalNote | undefined, createdAt: string | undefined): boolean {
  return note !== undefined && !(Date.parse(note.at) < Date.parse(createdAt ?? ''));
}

export function notingRemoval<Status>(kind: ItemKind, name: string, wasEnabled?: boolean): Action<Status> {
  return {
    verb: 'create',
    field: `note that ${name} was removed`,
    isQuiet: true,
    isBookkeeping: true,
    run: ({ removalNotes }) => removalNotes.write(kind, name, wasEnabled),
  };
}

/** The note follows the write that ends the access, so that it can never hold that up. */
export function withNote<Status>(closing: Action<Status>, noting: Action<Status>): Action<Status>[] {
  return [closing, { ...noting, needs: [closing.field] }];
}

export function forgettingRemoval<Status>(kind: ItemKind, name: string): Action<Status> {
  return {
    verb: 'delete',
    field: `note that ${name} was removed`,
    isQuiet: true,
    isBookkeeping: true,
    run: ({ removalNotes }) => removalNotes.remove(kind, name),
  };
}
