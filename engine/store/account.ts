// On plain S3, keys belong to the account of the root key, and only that account can end them.
import type { Backend } from '../../backends/contract/backend.ts';
import { permanent } from '../../failures/failure.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import type { KeyStatus } from '../../schemas/keys/keys.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { addressId } from './server-session.ts';

/** The keys that the items have on the server where the store was last seen. */
export function keysOn({ status }: ObjectStore, items: Item[]): NonNullable<KeyStatus['keys']> {
  const statuses = items.map((item): KeyStatus => item.status ?? {});
  return statuses.flatMap(({ keys = [], serverId }) => (serverId === status?.serverId ? keys : []));
}

/** Throws if the root key is now another account's, and would leave the first account's keys working out of reach. */
export async function demandSameAccount(store: ObjectStore, backend: Backend, items: () => Item[]): Promise<void> {
  const { account, serverId } = store.status ?? {};
  if (account === undefined || serverId !== addressId(backend.endpoint) || !backend.generatedKeys) return;
  const keys = keysOn(store, items()).filter(({ brought }) => !brought);
  if (keys.length === 0 || (await backend.account?.()) === account) return;
  // Some servers call each administrator an account, and show the same keys to all of them.
  const listed = new Set([...(await backend.generatedKeys([])).values()].flat());
  if (keys.some(({ accessKeyId }) => listed.has(accessKeyId))) return;
  throw permanent(
    'ServerChanged',
    'the root key is of another account than before, which cannot end the keys that resources have here: ' +
      'put a key of the first account back, and give the other account a store of its own',
    ['spec', 'credsSecret'],
  ).with({ ofStore: 'inputs' });
}
