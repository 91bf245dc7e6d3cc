import pLimit from 'p-limit';
import { isObject } from '../../../schemas/json.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { unexpectedReply } from '../../failures/classify.ts';
import type { ApiClient, Call } from '../api-client.ts';
import type { RegisteredTier } from '../backend.ts';
import { adminCall, type Dialect } from './admin-api.ts';

/** The tier calls that RustFS and MinIO have in common. */
export class TierRegistry {
  readonly #client: ApiClient;
  readonly #dialect: Dialect;
  readonly #listing: SharedRead<RegisteredTier[]>;
  // A server loads, edits and saves its whole tier file, so two changes at once can lose one.
  readonly #oneAtATime = pLimit(1);

  constructor(
    client: ApiClient,
    dialect: Dialect,
    listingReuseMs: number,
    decode: (entry: Record<string, unknown>) => RegisteredTier,
  ) {
    this.#client = client;
    this.#dialect = dialect;
    this.#listing = new SharedRead(async () => {
      const isList = (value: unknown): boolean => value === null || (Array.isArray(value) && value.every(isObject));
      const tiers = (
        (await client.json<Record<string, unknown>[] | null>(
          adminCall(dialect, 'list tiers', 'GET', ['tier']),
          isList,
        )) ?? []
      ).map(decode);
      if (tiers.some((tier) => !tier.name)) throw unexpectedReply('list tiers');
      return tiers;
    }, listingReuseMs);
  }

  list(fresh: boolean): Promise<RegisteredTier[]> {
    return fresh ? this.#listing.fresh() : this.#listing.recent();
  }

  async add(body: object, force: boolean, secrets: string[]): Promise<void> {
    await this.#change(
      { ...adminCall(this.#dialect, 'add tier', 'PUT', ['tier'], { force: String(force) }), secrets },
      body,
    );
  }

  async edit(name: string, body: object, secrets: string[]): Promise<void> {
    await this.#change({ ...this.#about(name, 'change tier key', 'POST'), secrets }, body);
  }

  async verify(name: string): Promise<void> {
    await this.#client.send(this.#about(name, 'verify tier', 'GET'));
  }

  async remove(name: string, force = false): Promise<void> {
    await this.#change({ ...this.#about(name, 'remove tier', 'DELETE'), query: force ? { force: 'true' } : {} });
  }

  /** Lower-case names are routes of their own: `tier/clear` removes every tier. */
  #about(name: string, operation: string, method: Call['method']): Call {
    if (!/^[A-Z0-9][-._A-Z0-9]*$/.test(name)) throw new RangeError(`not a tier name: ${name}`);
    return adminCall(this.#dialect, operation, method, ['tier', name]);
  }

  async #change(call: Call, content?: object): Promise<void> {
    const body = content && (await this.#dialect.seal(this.#client, JSON.stringify(content)));
    await this.#oneAtATime(() => this.#client.send({ ...call, body })).finally(() => this.#listing.forget());
  }
}
