import type { TSchema } from '@sinclair/typebox';
import type { ErrorObject, ValidateFunction } from 'ajv';
import type { Problem } from './builders.ts';
import { validatorFor } from './compiler.ts';
import { isObject } from '../values/json.ts';
import { getOrAdd } from '../values/maps.ts';

/** Finding every mistake among more values than this could take seconds, and hundreds of megabytes. */
const MOST_VALUES_SEARCHED = 50_000;

const outlines = new Map<TSchema, TSchema>();

const fieldsOf = (schema: TSchema): Record<string, TSchema> | undefined =>
  schema.properties as Record<string, TSchema> | undefined;

/** The schema, with anything allowed in its fields. */
function outlineOf(schema: TSchema, fields: Record<string, TSchema>): TSchema {
  const anything = (): object => Object.fromEntries(Object.keys(fields).map((name) => [name, true]));
  return getOrAdd(outlines, schema, () => ({ ...schema, properties: anything() }));
}

/** Each schema that a `Checker` may need a validator for, to check values of this one. */
export function partsOf(schema: TSchema): TSchema[] {
  const fields = fieldsOf(schema);
  return fields ? [outlineOf(schema, fields), ...Object.values(fields)] : [schema];
}

const isRule = ({ keyword }: ErrorObject): boolean => keyword === 'rules';

function oneForEachProblem(error: ErrorObject): ErrorObject[] {
  return isRule(error) ? (error.params.problems as Problem[]).map((params) => ({ ...error, params })) : [error];
}

/** Gets the validator of each top-level field when a value first has it: those of a whole Tenant are large. */
export class Checker {
  readonly #validators = new Map<TSchema, ValidateFunction>();
  readonly #validatorFor: (schema: TSchema) => ValidateFunction;

  constructor(validatorFor: (schema: TSchema) => ValidateFunction) {
    this.#validatorFor = validatorFor;
  }

  errorsIn(schema: TSchema, value: unknown): ErrorObject[] {
    const fields = fieldsOf(schema);
    if (!fields) return this.#run(schema, value);
    const own = this.#run(outlineOf(schema, fields), value);
    if (!isObject(value)) return own;
    const within = Object.entries(fields)
      .filter(([name]) => value[name] !== undefined)
      .flatMap(([name, field]) =>
        this.#run(field, value[name]).map((error) => ({ ...error, instancePath: `/${name}${error.instancePath}` })),
      );
    return [...own.filter((error) => !isRule(error)), ...within, ...own.filter(isRule)];
  }

  #run(schema: TSchema, value: unknown): ErrorObject[] {
    const validator = getOrAdd(this.#validators, schema, () => this.#validatorFor(schema));
    return validator(value) ? [] : (validator.errors ?? []).flatMap(oneForEachProblem);
  }
}

const thorough = new Checker((schema) => validatorFor(schema, true));
const quick = new Checker((schema) => validatorFor(schema, false));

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
