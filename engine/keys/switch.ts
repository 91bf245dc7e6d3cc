import type { ItemStatus } from '../../schemas/status.ts';
import { idsOf, type Action, type Advisory } from '../loop/action.ts';

// `disabled`, on users, groups and keys, is managed like any setting.

/** The entry in `status.managed` that says we disabled it. */
export const DISABLED = 'disabled';

/** Undefined while that is not ours to say. */
export function shouldBeEnabled(disabled: boolean | undefined, { managed }: ItemStatus): boolean | undefined {
  return disabled === undefined ? managed?.includes(DISABLED) || undefined : !disabled;
}

/** Whether `status.managed` needs the entry: while it is declared, and then until it has been undone. */
export function managesSwitch(disabled: boolean | undefined, isEnabled: boolean, { managed }: ItemStatus): boolean {
  return disabled === true || (!isEnabled && (managed?.includes(DISABLED) ?? false));
}

export function disabledAdvisory(
  what: string,
  disabled: boolean | undefined,
  isEnabled: boolean,
): Advisory | undefined {
  if (isEnabled) return undefined;
  const how = disabled
    ? 'as declared'
    : 'on the server, and stays so: set disabled to true or false to decide that here';
  return { reason: 'Disabled', message: `${what} is disabled ${how}` };
}

/** Something disabled is enabled only once it has lost the rights that it should not have. `earlier` come first in the plan. */
export function afterNarrowing<Status>(enabling: Action<Status>, earlier: Action<Status>[]): Action<Status> {
  const narrowing = idsOf(earlier.filter(({ protects }) => protects));
  return { ...enabling, needs: [...(enabling.needs ?? []), ...narrowing] };
}
