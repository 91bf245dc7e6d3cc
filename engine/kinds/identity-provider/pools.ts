import type { IdentityProvider } from '../../../schemas/kinds/identity-provider/identity-provider.ts';
import type { ObjectStore, ObjectStoreStatus } from '../../../schemas/kinds/object-store/object-store.ts';
import { defined } from '../../../schemas/values/json.ts';
import { distinctSorted } from '../../../schemas/values/lists.ts';

/** A Tenant sees only its own children. Through its store's status it also learns of providers that are not its entries. */
export function askedOfPools(store: ObjectStore, providers: IdentityProvider[]): ObjectStoreStatus['signIn'] {
  if (!store.spec.servers || providers.length === 0) return undefined;
  const restarts = providers.flatMap(({ status }) => status?.endingRestartAt ?? status?.restartedAt ?? []);
  return defined({
    origins: distinctSorted(providers.flatMap(({ spec }) => URL.parse(spec.oidc.issuer)?.origin ?? [])),
    restartAt: restarts.sort().at(-1),
  });
}
