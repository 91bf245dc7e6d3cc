import type { Backend } from '../../backends/contract/backend.ts';
import type { KeyTrial } from '../../backends/contract/keyring.ts';
import { asFailure, permanent } from '../../failures/failure.ts';
import { shorten } from '../../schemas/validation/limits.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { condition, type Condition } from '../../schemas/status.ts';

export const KEYS_ISOLATED = 'KeysIsolated';

/** How a server fared in the trial of its keys. Undefined for one that needs none. */
export async function keysCondition(backend: Backend, secrets: string[]): Promise<Condition | undefined> {
  if (!backend.keyTrial) return undefined;
  try {
    const ways = await backend.keyTrial.run();
    if (!ways) return condition(KEYS_ISOLATED, true, 'Reconciled');
    const message = `the server does not hold keys to all of their policy: ${ways}. Upgrade it. Until then, other namespaces get keys only if acceptRisks has CrossBucketCopy`;
    return condition(KEYS_ISOLATED, false, 'PartlyIsolated', shorten(message));
  } catch (error) {
    const { phase, reason, message } = asFailure(error).toVerdict(secrets);
    return { type: KEYS_ISOLATED, status: phase === 'Failed' ? 'False' : 'Unknown', reason, message };
  }
}

/** The store's condition, if the server did not pass. */
export function failedTrialOf({ status }: ObjectStore): Condition | undefined {
  return status?.conditions?.find((one) => one.type === KEYS_ISOLATED && one.status === 'False');
}

/** Stands in for a trial that may not be made, with the result of one that the server failed. */
export function repeatedTrial({ reason, message = '' }: Condition): KeyTrial {
  const run = (): Promise<string> =>
    reason === 'PartlyIsolated' ? Promise.resolve(message) : Promise.reject(permanent('KeysNotIsolated', message));
  return { hasRun: () => false, run };
}
