import type { Backend } from '../backends/contract/backend.ts';
import type { TierApi } from '../backends/contract/tiers.ts';
import { Failure } from '../failures/failure.ts';
import { UserError } from '../failures/user-error.ts';
import { distinctStores, isSameServer, whyStoreFailed, type Declarations } from '../offline/declarations.ts';
import { openStore, type ConnectOptions } from '../offline/servers.ts';
import { RESERVED_NAME_PREFIX } from '../schemas/fields.ts';
import { storeKeyOf } from '../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../schemas/resource.ts';
import { printable } from '../text/terminal.ts';

export interface TierOptions extends ConnectOptions {
  store?: string;
  buckets?: string[];
  bwlimit?: string;
  transfers: number;
}

/** A tier that its server has, and the buckets to look at. */
export interface OpenTier {
  name: string;
  store: string;
  backend: Backend;
  api: TierApi;
  buckets: string[];
}

const refusal = (message: string): UserError => new UserError(printable(message));

/** A tier that was removed with Retain is declared nowhere, so the only server, or --store, will do as well. */
function storeOf(name: string, declarations: Declarations, wanted: string | undefined): ObjectStore {
  const stores = distinctStores(declarations, wanted);
  const tiers = declarations.items.filter((item) => item.kind === 'Tier' && item.spec.name === name);
  const declaring = declarations.stores.filter((store) => tiers.some((tier) => storeKeyOf(tier) === keyOf(store)));
  const likely =
    stores.length > 1 ? stores.filter((one) => declaring.some((store) => isSameServer(one, store))) : stores;
  if (likely[0] && likely.length === 1) return likely[0];
  const choices = (likely.length > 0 ? likely : stores).map(keyOf).join(', ');
  throw refusal(
    `${likely.length > 0 ? 'several stores declare' : 'no store declares'} the tier ${name}: pass --store with one of ${choices}`,
  );
}

async function chosenBuckets({ buckets }: Backend, wanted: string[] | undefined): Promise<string[]> {
  const all = (await buckets.list()).filter((name) => !name.startsWith(RESERVED_NAME_PREFIX));
  const missing = wanted?.filter((name) => !all.includes(name)) ?? [];
  if (wanted?.length === 0) throw refusal('--buckets: name at least one bucket, or remove the flag');
  if (missing.length > 0) throw refusal(`--buckets: the server has no bucket ${missing.join(', ')}`);
  return (wanted ?? all).toSorted();
}

/** Runs `work` on the tier. A failure of the server's becomes an error that names the store, and has no secret. */
export async function withTier<T>(
  name: string,
  declarations: Declarations,
  options: TierOptions & { isReadOnly: boolean },
  work: (tier: OpenTier) => Promise<T>,
): Promise<T> {
  const store = storeOf(name, declarations, options.store);
  const inputs = declarations.inputsIn(store.metadata.namespace);
  try {
    const backend = await openStore(store.spec, inputs, options, options.isReadOnly);
    const api = backend.tiers;
    if (!api) throw refusal(`ObjectStore ${keyOf(store)}: ${backend.capabilities.title} has no tiers`);
    const names = (await api.list(true)).map((tier) => tier.name);
    if (!names.includes(name))
      throw refusal(
        `ObjectStore ${keyOf(store)}: the server has no tier ${name}: it has ${names.join(', ') || 'none'}`,
      );
    return await work({
      name,
      store: keyOf(store),
      backend,
      api,
      buckets: await chosenBuckets(backend, options.buckets),
    });
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    throw refusal(`ObjectStore ${keyOf(store)}: ${whyStoreFailed(error, declarations, inputs)}`);
  }
}
