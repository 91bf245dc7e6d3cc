import {
  Type,
  type Static,
  type TArray,
  type TBoolean,
  type TInteger,
  type TObject,
  type TProperties,
  type TSchema,
  type TString,
  type TUnsafe,
} from '@sinclair/typebox';
import type { JsonObject } from '../values/json.ts';
import { getOrAdd } from '../values/maps.ts';

export type Path = (string | number)[];

/** One thing wrong with a manifest. The message includes the fix. */
export interface Problem {
  path: Path;
  message: string;
  /** The value has the right shape, and breaks a rule. */
  breaksRule?: true;
  /** The path is a field that the schema does not have. */
  isUnknownField?: true;
}

/** A constraint between fields, written for the API server (`cel`) and for everywhere else (`holds`). */
export interface Rule<T> {
  message: string;
  field?: string;
  /** Left out where CEL's cost budget cannot cover it. */
  cel?: string;
  /** Left out of rules that compare with the stored object. */
  holds?: (value: T) => boolean;
}

/** A constraint whose message depends on the value. */
export type Check<T> = (value: T) => Problem[];

export function constrained<S extends TSchema>(schema: S, ...rules: (Rule<Static<S>> | Check<Static<S>>)[]): S {
  return { ...schema, rules };
}

export function rulesIn<S extends TSchema>(schema: S): Rule<Static<S>>[] {
  return (schema.rules ?? []) as Rule<Static<S>>[];
}

/** For a rule that is past CEL's cost budget, and so runs in the hooks and the worker alone. */
export function withoutCel<T>({ cel: _cel, ...rule }: Rule<T>): Rule<T> {
  return rule;
}

export function described<S extends TSchema>(description: string, schema: S): S {
  return { ...schema, description };
}

export const optional: typeof Type.Optional = Type.Optional.bind(Type);

export function object<P extends TProperties>(description: string, properties: P): TObject<P> {
  return Type.Object(properties, { description, additionalProperties: false });
}

export interface TextOptions {
  pattern?: string;
  /** What to write instead, when `pattern` does not match. */
  hint?: string;
  minLength?: number;
  maxLength?: number;
}

export function text(description: string, options: TextOptions = {}): TString {
  return Type.String({ description, ...options });
}

export function flag(description: string): TBoolean {
  return Type.Boolean({ description });
}

export function integer(description: string, minimum = 0, maximum = 2 ** 31 - 1): TInteger {
  return Type.Integer({ description, minimum, maximum });
}

export function oneOf<const V extends string>(description: string, values: readonly V[]): TUnsafe<V> {
  return Type.Unsafe<V>({ description, type: 'string', enum: values });
}

export function list<S extends TSchema>(description: string, items: S, maxItems: number, minItems?: number): TArray<S> {
  return Type.Array(items, { description, maxItems, ...(minItems ? { minItems } : {}) });
}

export function textMap(description: string, maxProperties?: number): TUnsafe<Record<string, string>> {
  const limit = maxProperties ? { maxProperties } : {};
  return Type.Unsafe({ description, type: 'object', additionalProperties: { type: 'string' }, ...limit });
}

/** An object that another system defines and checks. */
export function opaque(description: string): TUnsafe<JsonObject> {
  return Type.Unsafe({ description, type: 'object', 'x-kubernetes-preserve-unknown-fields': true });
}

export function exactlyOne<T>(...fields: (keyof T & string)[]): Rule<T> {
  return {
    message: `set exactly one of ${fields.join(' and ')}`,
    cel: `${fields.map((field) => `(has(self.${field}) ? 1 : 0)`).join(' + ')} == 1`,
    holds: (value) => fields.filter((field) => value[field] !== undefined).length === 1,
  };
}

export function immutable<T>(field: keyof T & string): Rule<T> {
  return { field, message: `${field} is immutable: create another resource`, cel: `self.${field} == oldSelf.${field}` };
}

/** Refuses two entries of a list with one value of `field`. */
export function distinct<T>(field: keyof T & string): Check<T[]> {
  return (entries) => {
    const firstUse = new Map<unknown, number>();
    return entries.flatMap((entry, index) => {
      const value = entry[field];
      const first = getOrAdd(firstUse, value, () => index);
      if (value === undefined || first === index) return [];
      const message = `duplicate: entry ${first} is already ${JSON.stringify(value)}; rename or remove one`;
      return [{ path: [index, field], message }];
    });
  };
}
