// A store's status is lost with its cluster, while tiers go on reading from its server. So the server has a copy.
import type { RecordApi } from '../../../backends/contract/backend.ts';
import { isObject, parseJson } from '../../../schemas/values/json.ts';
import type { ObjectStore, TierUse } from '../../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../../schemas/resource.ts';
import { digestOf } from '../../../schemas/values/digest.ts';
import type { TierUses } from '../of-tiers/tier-keys.ts';
import { unlessRefused } from '../../../failures/overlook.ts';
import { RECORDS_BUCKET } from '../../../backends/own-buckets.ts';

/** A stored format: `tiers/<the store's namespace>/<its name>/<digest of the record>`. */
const prefixOf = (store: ObjectStore): string => `tiers/${keyOf(store)}/`;

function parseUse(text: string | undefined): TierUse[] {
  const fields = parseJson(text ?? '');
  if (!isObject(fields)) return [];
  const { name, namespace, resource, bucket, folder } = fields;
  return [name, namespace, resource, bucket, folder].every((field) => typeof field === 'string')
    ? [fields as unknown as TierUse]
    : [];
}

/** The tiers whose remote is one store, as its server has them on record. */
export class TierRecords {
  readonly #records: RecordApi;
  /** The digests that are known to be on the server. Other clusters' records are not among them, and so stay. */
  readonly #written = new Set<string>();

  constructor(records: RecordApi) {
    this.#records = records;
  }

  /**
   * Resolves to `status.tiers`. It throws if a store that is new to its server cannot read the records, because no item
   * may be reconciled before those are known.
   */
  async update(
    store: ObjectStore,
    serverId: string,
    tiersBehind: (store: ObjectStore) => TierUses,
  ): Promise<TierUse[] | undefined> {
    const isNew = store.status?.serverId !== serverId;
    const recalled = isNew ? await this.#recall(store).catch(unlessRefused) : undefined;
    const known = [...(store.status?.tiers ?? []), ...(recalled ?? [])];
    const tiers = known.length > 0 ? [...new Map(known.map((use) => [digestOf(use), use])).values()] : undefined;
    const found = await tiersBehind({ ...store, status: { ...store.status, tiers } })
      .toRemember()
      .catch(() => undefined);
    if (!found) return tiers;
    // The next check of the store tries again.
    await this.#write(store, found.all).catch(() => undefined);
    return found.lasting;
  }

  async #recall(store: ObjectStore): Promise<TierUse[]> {
    const uses: TierUse[] = [];
    this.#written.clear();
    for (const key of await this.#records.list(RECORDS_BUCKET, prefixOf(store)))
      uses.push(...parseUse(await this.#records.get(RECORDS_BUCKET, key)));
    for (const use of uses) this.#written.add(digestOf(use));
    return uses;
  }

  async #write(store: ObjectStore, uses: TierUse[]): Promise<void> {
    const wanted = new Map(uses.map((use) => [digestOf(use), use]));
    for (const [digest, use] of wanted) {
      if (this.#written.has(digest)) continue;
      const key = prefixOf(store) + digest;
      if ((await this.#records.get(RECORDS_BUCKET, key)) === undefined)
        await this.#records.put(RECORDS_BUCKET, key, JSON.stringify(use), true);
      this.#written.add(digest);
    }
    for (const digest of new Set([...this.#written, ...(store.status?.tiers ?? []).map(digestOf)])) {
      if (wanted.has(digest)) continue;
      await this.#records.remove(RECORDS_BUCKET, prefixOf(store) + digest);
      this.#written.delete(digest);
    }
  }
}
