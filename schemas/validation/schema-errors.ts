import type { TSchema } from '@sinclair/typebox';
import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import type { DataValidateFunction } from 'ajv/dist/types/index.js';
import type { Check, Problem, Rule } from './builders.ts';
import { isObject } from '../values/json.ts';

const NONE: Problem[] = [];
/** Finding every mistake among more values than this could take seconds, and hundreds of megabytes. */
const MOST_VALUES_SEARCHED = 50_000;

function problemsFrom(rule: Rule<unknown> | Check<unknown>, value: unknown): Problem[] {
  try {
    if (typeof rule === 'function') return rule(value);
    return !rule.holds || rule.holds(value) ? NONE : [{ path: rule.field ? [rule.field] : [], message: rule.message }];
  } catch {
    // Rules assume the right shape. Where it is wrong, ajv has already said so.
    return NONE;
  }
}

function compileRules(rules: (Rule<unknown> | Check<unknown>)[]): DataValidateFunction {
  const run: DataValidateFunction = (value: unknown) => {
    let errors: Partial<ErrorObject>[] | undefined;
    for (const rule of rules) {
      for (const problem of problemsFrom(rule, value)) (errors ??= []).push({ keyword: 'rules', params: problem });
    }
    run.errors = errors;
    return !errors;
  };
  return run;
}

/** Compiles each top-level field when a value first has it: a whole Tenant takes half a second, mostly for pools. */
class Checker {
  readonly #ajv: Ajv;
  readonly #outlines = new Map<TSchema, TSchema>();
  readonly #validators = new Map<TSchema, ValidateFunction>();

  constructor(allErrors: boolean) {
    const code = { optimize: false };
    this.#ajv = new Ajv({ allErrors, verbose: true, strict: false, meta: false, validateSchema: false, code });
    this.#ajv.addKeyword({ keyword: 'rules', post: true, compile: compileRules });
  }

  errorsIn(schema: TSchema, value: unknown): ErrorObject[] {
    const fields = schema.properties as Record<string, TSchema> | undefined;
    if (!fields || !isObject(value)) return this.#run(schema, value);
    const own = this.#run(this.#outlineOf(schema, fields), value);
    const within = Object.entries(fields)
      .filter(([name]) => value[name] !== undefined)
      .flatMap(([name, field]) =>
        this.#run(field, value[name]).map((error) => ({ ...error, instancePath: `/${name}${error.instancePath}` })),
      );
    const isRule = ({ keyword }: ErrorObject): boolean => keyword === 'rules';
    return [...own.filter((error) => !isRule(error)), ...within, ...own.filter(isRule)];
  }

  /** The schema, with anything allowed in its fields. */
  #outlineOf(schema: TSchema, fields: Record<string, TSchema>): TSchema {
    const outline = this.#outlines.get(schema) ?? {
      ...schema,
      properties: Object.fromEntries(Object.keys(fields).map((name) => [name, true])),
    };
    this.#outlines.set(schema, outline);
    return outline;
  }

  #run(schema: TSchema, value: unknown): ErrorObject[] {
    const validator = this.#validators.get(schema) ?? this.#ajv.compile(schema);
    this.#validators.set(schema, validator);
    return validator(value) ? [] : (validator.errors ?? []);
  }
}

const [thorough, quick] = [new Checker(true), new Checker(false)];

function hasMoreValues(value: unknown, most: number): boolean {
  const pending = [value];
  for (let count = 0; pending.length > 0;) {
    const next = pending.pop();
    if (typeof next !== 'object' || next === null) continue;
    for (const field of Object.values(next)) {
      if (++count > most) return true;
      if (typeof field === 'object') pending.push(field);
    }
  }
  return false;
}

/** All errors, or in a very large value the first of each field. */
export function schemaErrors(schema: TSchema, value: unknown): ErrorObject[] {
  return (hasMoreValues(value, MOST_VALUES_SEARCHED) ? quick : thorough).errorsIn(schema, value);
}
