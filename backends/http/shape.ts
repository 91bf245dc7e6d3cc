import { isObject } from '../../schemas/values/json.ts';

/** The name of a type, a list of one shape, the shapes of fields, or a predicate. */
export type Shape = string | [Shape] | { [field: string]: Shape } | ((value: unknown) => boolean);

export const maybe =
  (shape: Shape): Shape =>
  (value) =>
    value === undefined || value === null || hasShape(value, shape);

/** Whether a reply has the fields that we read. It may have more. */
export function hasShape(value: unknown, shape: Shape): boolean {
  if (typeof shape === 'function') return shape(value);
  if (typeof shape === 'string') return typeof value === shape;
  if (Array.isArray(shape)) return Array.isArray(value) && value.every((entry) => hasShape(entry, shape[0]));
  return isObject(value) && Object.entries(shape).every(([name, field]) => hasShape(value[name], field));
}
