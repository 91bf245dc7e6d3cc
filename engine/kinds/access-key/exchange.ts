import { asFailure, forPlatformTeam, permanent, transient, type Failure } from '../../../failures/failure.ts';
import type { KeyStatus } from '../../../schemas/keys/keys.ts';
import type { DesiredKey, Exchange } from '../../keys/desired.ts';
import { EXCHANGE, servingKeys } from '../../keys/short-lived/exchange.ts';
import type { ObservedKeys } from '../../keys/observe.ts';
import type { Context } from '../../loop/context.ts';
import { accountOf } from '../../keys/secret-data.ts';

/** What a spec says of short-lived keys. */
export type WantedExchange = Pick<Exchange, 'namespace' | 'name' | 'keyring' | 'serviceAccounts' | 'tokenExchange'>;

const FIELD = ['spec', 'serviceAccounts'];

/** How its pods get keys, or why they cannot. */
export function exchangeFor(wanted: WantedExchange, { store, backend }: Context): Exchange | Failure {
  const { sts } = store.status ?? {};
  if (!sts) {
    const message = 'short-lived keys are off: ask the platform team to set sts.enabled in the chart, or remove it';
    return forPlatformTeam(permanent('WaitingForSts', message, FIELD));
  }
  if (sts.namespace === wanted.namespace) {
    const message = `the keys behind short-lived ones are kept in this very namespace: use another, or give the worker another --sts-namespace`;
    return permanent('Protected', message, FIELD);
  }
  return { ...wanted, sts, backend: backend.capabilities.name, usesExpiry: !backend.assumeRole };
}

/** Asks the server for a temporary key, once for each key that is behind them, and asks whether `tenantry sts` is up. */
export async function tryExchange(
  desired: DesiredKey,
  observed: ObservedKeys,
  { provedKey }: KeyStatus,
  { backend, cluster }: Context,
): Promise<Pick<ObservedKeys, 'noExchange' | 'provedKey'>> {
  const [key] = servingKeys(desired, observed);
  if (!key?.backing || !key.found.enabled || desired.disabled) return { provedKey };
  const proved = { provedKey: key.accessKeyId === provedKey ? provedKey : undefined };
  try {
    if (backend.assumeRole && !proved.provedKey) {
      await backend.assumeRole(key.backing, 0).catch((error: unknown) => {
        const failure = asFailure(error);
        // That key is a moment old, and is not root's.
        throw failure.reason === 'InvalidCredentials'
          ? transient('Progressing', 'the server gives no temporary key yet')
          : failure;
      });
      proved.provedKey = key.accessKeyId;
    }
    if (desired.exchange)
      await cluster.checkSts?.(desired.exchange.namespace, backend.assumeRole && accountOf(backend));
    return proved;
  } catch (error) {
    return { ...proved, noExchange: asFailure(error).with({ holdsUp: EXCHANGE, label: 'short-lived keys' }) };
  }
}
