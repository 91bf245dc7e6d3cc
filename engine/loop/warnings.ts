import type { Problem } from '../../schemas/validation/builders.ts';
import { descriptorOf } from '../../schemas/kinds/items.ts';
import { shorten } from '../../schemas/validation/limits.ts';
import { formatProblems } from '../../schemas/validation/validate.ts';
import type { Inputs } from './inputs.ts';
import type { Advisory } from './action.ts';
import type { KubeObject } from '../../schemas/resource.ts';
import { isExempt } from '../../schemas/validation/substitution.ts';

/** `inputs`: once the item has been resolved through them. */
export function warningsOf(item: KubeObject, inputs: Inputs): Problem[] {
  const all = [...(descriptorOf(item).warnings?.(item.spec as object) ?? []), ...inputs.warnings];
  return all.filter(({ path }) => path.includes('configMapKeyRef') || !isExempt(item.metadata));
}

/** The plan's own advisory, with the item's warnings. */
export function withWarnings(advisory: Advisory | undefined, item: KubeObject, inputs: Inputs): Advisory | undefined {
  const warnings = warningsOf(item, inputs);
  if (warnings.length === 0) return advisory;
  const message = shorten(formatProblems(warnings));
  return advisory
    ? { ...advisory, message: `${advisory.message}; ${message}` }
    : { reason: 'LikelySubstituted', message };
}
