// The scanner of RustFS 1.0.1 remembers a bucket's last lifecycle rules, and goes on deleting and moving objects by them
// after they are all removed or disabled. Only other enabled rules replace them, so such a bucket gets one that does nothing.
import { RESERVED_NAME_PREFIX } from '../schemas/fields.ts';
import type { LifecycleRule } from '../schemas/kinds/bucket/lifecycle.ts';
import { tiersNamedBy } from './lifecycle.ts';

/** A stored format. RustFS takes no key with ".." in its path, so no object has this prefix. */
const IDLE_RULE: LifecycleRule = {
  id: `${RESERVED_NAME_PREFIX}idle`,
  status: 'Enabled',
  filter: { prefix: `${RESERVED_NAME_PREFIX}idle/../` },
  expiration: { days: 36_500 },
};

/** Aborting uploads is not the scanner's work. */
export function isForScanner({ status, ...rule }: LifecycleRule): boolean {
  const expires = rule.expiration ?? rule.noncurrentVersionExpiration ?? rule.delMarkerExpiration;
  return status !== 'Disabled' && (tiersNamedBy([rule]).length > 0 || expires !== undefined);
}

export const withIdleRule = (rules: LifecycleRule[]): LifecycleRule[] =>
  rules.some(isForScanner) ? rules : [...rules, IDLE_RULE];

/** A rule of that id whose prefix someone has edited is a rule like any other. */
export const withoutIdleRule = (rules: LifecycleRule[]): LifecycleRule[] =>
  rules.filter(({ id, filter }) => id !== IDLE_RULE.id || filter?.prefix !== IDLE_RULE.filter?.prefix);
