import { randomBytes } from 'node:crypto';
import type { Backend, RecordApi, SealApi } from '../../backends/contract/backend.ts';
import type { ItemKind } from '../../schemas/kinds/items.ts';
import { isObject, parseJson } from '../../schemas/values/json.ts';
import { digestOf, keyedDigest } from '../../schemas/values/digest.ts';
import type { Action, Description } from '../loop/action.ts';
import { RECORDS_BUCKET } from '../../backends/own-buckets.ts';
import { KeyedLock } from '../../concurrency/keyed-lock.ts';
import { unlessDenied } from '../../failures/overlook.ts';

/** A stored format: `removed/<kind>/<digest of its name on the server>`. */
export interface RemovalNote {
  /** When its access was ended. */
  at: string;
  /** Of a user: nobody but Tenantry had disabled it. This enables the user again, so it counts only with a seal. */
  wasEnabled?: boolean;
}

const NOTES = 'removed/';
const keyOf = (kind: ItemKind, name: string): string => `${NOTES}${kind}/${digestOf(name)}`;

/** A stored format: the name of the key that notes are sealed with. */
const SEAL = 'notes';
const makingKeys = new KeyedLock();

async function sealKeyOf(seals: SealApi, endpoint: string): Promise<string> {
  return makingKeys.hold(endpoint, async () => {
    const found = await seals.read(SEAL);
    if (found !== undefined) return found;
    const made = randomBytes(32).toString('hex');
    await seals.write(SEAL, made);
    return made;
  });
}

/**
 * Tells a resource that comes back that the user, group or bucket differs from its spec only because we ended its access.
 * An instance lasts for one reconcile. If the root key may not keep notes, access ends all the same, and the resource
 * that comes back needs `adopt: true`.
 */
export class RemovalNotes {
  readonly #backend: Backend;
  readonly #written = new Map<string, RemovalNote | undefined>();

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  async read(kind: ItemKind, name: string): Promise<RemovalNote | undefined> {
    const key = keyOf(kind, name);
    if (this.#written.has(key)) return this.#written.get(key);
    const fields = parseJson((await this.#backend.records.get(RECORDS_BUCKET, key).catch(unlessDenied)) ?? '');
    if (!isObject(fields) || typeof fields.at !== 'string') return undefined;
    // Whoever may write to every bucket could else leave a note, and be enabled again after being disabled by hand.
    const sealKey = fields.wasEnabled === true ? await this.#backend.seals?.read(SEAL).catch(unlessDenied) : undefined;
    const isSealed = sealKey !== undefined && fields.seal === keyedDigest(sealKey, `${key} ${fields.at}`);
    return { at: fields.at, wasEnabled: isSealed };
  }

  async write(kind: ItemKind, name: string, wasEnabled?: boolean): Promise<void> {
    const note = { at: new Date().toISOString(), wasEnabled };
    const key = keyOf(kind, name);
    const { records, seals, endpoint } = this.#backend;
    const sealKey = wasEnabled && seals ? await sealKeyOf(seals, endpoint).catch(unlessDenied) : undefined;
    const seal = sealKey && keyedDigest(sealKey, `${key} ${note.at}`);
    await records.put(RECORDS_BUCKET, key, JSON.stringify({ ...note, seal }), true).catch(unlessDenied);
    this.#written.set(key, note);
  }

  async remove(kind: ItemKind, name: string): Promise<void> {
    await this.#backend.records.remove(RECORDS_BUCKET, keyOf(kind, name)).catch(unlessDenied);
    this.#written.set(keyOf(kind, name), undefined);
  }
}

/** The same records, for one short run: a single list tells which notes there are, so that new items cost no read each. */
export function withNotesListed(records: RecordApi): RecordApi {
  let listing: Promise<Set<string>> | undefined;
  const list = async (): Promise<Set<string>> => new Set(await records.list(RECORDS_BUCKET, NOTES));
  const listed = (): Promise<Set<string>> =>
    (listing ??= list().catch((error: unknown) => {
      listing = undefined;
      throw error;
    }));
  const isNote = (bucket: string, key: string): boolean => bucket === RECORDS_BUCKET && key.startsWith(NOTES);
  const written = new Set<string>();
  return {
    ...records,
    async get(bucket, key) {
      const mayExist = !isNote(bucket, key) || written.has(key) || (await listed()).has(key);
      return mayExist ? records.get(bucket, key) : undefined;
    },
    put(bucket, key, ...rest) {
      if (isNote(bucket, key)) written.add(key);
      return records.put(bucket, key, ...rest);
    },
  };
}

/** An older note is about an earlier resource. */
export function isSince(note: RemovalNote | undefined, createdAt: string | undefined): boolean {
  return note !== undefined && !(Date.parse(note.at) < Date.parse(createdAt ?? ''));
}

function aboutNote(name: string): Omit<Description, 'verb'> {
  return { id: `removalNote/${name}`, label: `note that ${name} was removed`, category: 'bookkeeping' };
}

export function notingRemoval<Status>(kind: ItemKind, name: string, wasEnabled?: boolean): Action<Status> {
  return { verb: 'create', ...aboutNote(name), run: ({ removalNotes }) => removalNotes.write(kind, name, wasEnabled) };
}

/** The note follows the write that ends the access, so that it can never hold that up. */
export function withNote<Status>(closing: Action<Status>, noting: Action<Status>): Action<Status>[] {
  return [closing, { ...noting, needs: [closing.id] }];
}

export function forgettingRemoval<Status>(kind: ItemKind, name: string): Action<Status> {
  return { verb: 'delete', ...aboutNote(name), run: ({ removalNotes }) => removalNotes.remove(kind, name) };
}
