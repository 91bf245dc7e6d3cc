import type { TString } from '@sinclair/typebox';
import { text } from '../validation/builders.ts';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

const DURATION = '^([0-9]+(\\.[0-9]+)?(ms|s|m|h|d))+$';

export const duration = (description: string): TString =>
  text(description, { pattern: DURATION, maxLength: 20, hint: 'write a duration with its unit, such as 720h or 30d' });

/** Milliseconds in a duration such as `90s`, `1h30m` or `30d`. NaN for anything else. */
export function parseDuration(text: string): number {
  if (!new RegExp(DURATION).test(text)) return NaN;
  const parts = [...text.matchAll(/([\d.]+)([a-z]+)/g)];
  return Math.round(parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0));
}
