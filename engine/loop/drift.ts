import { redact } from '../../failures/redact.ts';
import { shorten } from '../../schemas/validation/limits.ts';
import { withUrlsMasked } from '../../schemas/values/url-secrets.ts';
import { labelOf, type Description } from './action.ts';
import { differences } from './differences.ts';

const LONGEST_VALUE = 200;

/** A write that repaired drift, with each value that was found and the one that was put back. */
export function describeRepair(action: Description, secrets: readonly string[]): string {
  const label = labelOf(action);
  // Someone else wrote what was found. Each text in it is redacted before it is escaped, and before the whole is cut.
  const clean = (_key: string, value: unknown): unknown =>
    typeof value === 'string' ? withUrlsMasked(redact(value, secrets)) : value;
  const show = (value: unknown): string =>
    value === undefined ? 'nothing' : shorten(redact(JSON.stringify(value, clean), secrets), LONGEST_VALUE);
  const parts = differences('', action.before, action.after).map(({ field, before, after }) => {
    const part = field && `${redact(field.replace(/^\./, ''), secrets)}: `;
    return `${part}found ${show(before)}, put back ${show(after)}`;
  });
  return `${action.verb}d ${label}${parts.length > 0 ? ` (${parts.join('; ')})` : ''}`;
}
