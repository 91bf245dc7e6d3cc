import type { ErrorObject } from 'ajv';
import { closest, distance } from 'fastest-levenshtein';
import type { Problem } from './builders.ts';
import { shorten } from './limits.ts';

interface SchemaNode {
  properties?: Record<string, unknown>;
  hint?: string;
}

const TYPE_FIXES: Record<string, string> = {
  string: 'must be text: put it in quotes',
  integer: 'must be a whole number, without quotes',
  boolean: 'must be true or false, without quotes',
  array: 'must be a list: start each entry with "- "',
  object: 'must be a block of fields: check its indentation',
};

/** The candidate that `word` is probably a misspelling of. */
export function likelyMeant(word: string, candidates: readonly string[]): string | undefined {
  if (word.length > 100 || candidates.length === 0) return undefined;
  const lower = candidates.map((candidate) => candidate.toLowerCase());
  const nearest = closest(word.toLowerCase(), lower);
  const near = distance(word.toLowerCase(), nearest) <= Math.max(2, word.length / 3);
  return near ? candidates[lower.indexOf(nearest)] : undefined;
}

/** Says what is wrong and how to fix it, or nothing if another error already covers the mistake. */
export function explain(error: ErrorObject): Problem | undefined {
  const params = error.params as Record<string, unknown>;
  const schema = (error.parentSchema ?? {}) as SchemaNode;
  const fields = Object.keys(schema.properties ?? {});
  const here = (message: string): Problem => ({ path: [], message });
  // Only names and choices are quoted: a misplaced password could be in any other field.
  const quoted =
    typeof error.data === 'string' && !error.data.includes('@') ? `${JSON.stringify(shorten(error.data, 80))} ` : '';
  const limit = Number(params.limit);

  switch (error.keyword) {
    case 'rules':
      return params as unknown as Problem;
    case 'additionalProperties': {
      const field = String(params.additionalProperty);
      const meant = likelyMeant(field, fields);
      const fix = meant ? `did you mean "${meant}"?` : `remove it, or use one of ${fields.join(', ')}`;
      return { path: [field], message: `unknown field: ${fix}`, isUnknownField: true };
    }
    case 'required': {
      const field = String(params.missingProperty);
      const unknown = Object.keys(error.data as object).filter((key) => !fields.includes(key));
      if (unknown.some((key) => likelyMeant(key, fields) === field)) return undefined;
      return { path: [field], message: 'is required: add it' };
    }
    case 'enum':
      return here(`${quoted}is not allowed: use one of ${(params.allowedValues as string[]).join(', ')}`);
    case 'pattern':
      return here(`${quoted}is not valid: ${schema.hint}`);
    case 'type':
      return here(TYPE_FIXES[String(params.type)] ?? `must be of type ${String(params.type)}`);
    case 'maxItems':
    case 'maxProperties':
      return here(`has more than the limit of ${limit} entries: remove some`);
    case 'minItems':
      return here('is empty: add an entry, or remove the field');
    case 'maxLength':
      return here(`is too long: use at most ${limit} characters`);
    case 'minLength':
      return here(limit === 1 ? 'is empty: give it a value' : `is too short: use at least ${limit} characters`);
    case 'minimum':
      return here(`is too small: use ${limit} or more`);
    case 'maximum':
      return here(`is too large: use ${limit} or less`);
    default:
      return here(error.message ?? 'is not valid');
  }
}
