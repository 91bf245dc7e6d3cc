// What the plans for a stored key and for short-lived ones share.
import { transient, type Failure } from '../../failures/failure.ts';
import { defined } from '../../schemas/values/json.ts';
import type { KeyRecord, KeyStatus } from '../../schemas/keys/keys.ts';
import type { Plan } from '../loop/action.ts';
import { afterNarrowing, DISABLED, shouldBeEnabled } from './switch.ts';
import { regranting, switching, type KeyAction } from './actions.ts';
import type { DesiredKey } from './desired.ts';
import type { SeenKey } from './other-keys.ts';
import { unlessEmpty } from '../../schemas/values/lists.ts';

export interface KeyPlan extends Plan<KeyStatus> {
  /** Whether a key may exist, if that is known better than `status.managed` does. */
  isManaged?: boolean;
}

export function recordOf(key: KeyRecord): KeyRecord {
  const { accessKeyId, parent, brought, isBacking, expiresAt, issuedAt, replacedAt } = key;
  return defined({ accessKeyId, parent, brought, isBacking, expiresAt, issuedAt, replacedAt });
}

export const recordsOf = (keys: KeyRecord[]): KeyRecord[] | undefined => unlessEmpty(keys.map(recordOf));

/** Gives a key that stays its grants, and disables it if it should be. Only the current one is ever enabled. */
export function upkeep(desired: DesiredKey, key: SeenKey, status: KeyStatus, isCurrent: boolean): KeyAction[] {
  const enabled = shouldBeEnabled(desired.disabled, status);
  const maySwitch = enabled === false || (enabled && isCurrent && !desired.onlyNarrows);
  const switches =
    maySwitch && key.found.enabled !== enabled
      ? [{ ...switching(desired, key, enabled), manages: enabled ? [] : [DISABLED] }]
      : [];
  const grants = regranting(desired, key);
  return [...grants, ...switches.map((action) => (enabled ? afterNarrowing(action, grants) : action))];
}

export function tooManyKeys(most: number): Failure {
  return transient(
    'LimitExceeded',
    `${most} keys work at once, which is the limit: the next comes when an overlap ends`,
  );
}
