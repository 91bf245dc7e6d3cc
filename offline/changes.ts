import { defined } from '../schemas/values/json.ts';
import { labelOf, type Description } from '../engine/loop/action.ts';
import { differences, type Difference } from '../engine/loop/differences.ts';

export interface Change extends Difference {
  risk?: string;
}

/** One write, as the smallest fields that it changes. */
export function changesOf(action: Description): Change[] {
  const { verb, before, after, revokes, category } = action;
  if (category === 'bookkeeping') return [];
  const field = labelOf(action);
  const risk = action.risk ?? (revokes && `it revokes ${revokes}`);
  const [first = { action: verb, field }, ...rest] = differences(field, before, after);
  return [defined({ ...first, risk }), ...rest];
}
