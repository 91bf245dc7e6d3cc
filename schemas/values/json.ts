export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Many formats write one value bare and several as a list. */
export function asList<T>(value: T | T[] | undefined | null): T[] {
  if (value === undefined || value === null) return [];
  return Array.isArray(value) ? value : [value];
}

/** The same object without its undefined fields. */
export function defined<T extends object>(value: T): T {
  const result: Partial<T> = {};
  // On the path of every reconcile, where going through entries costs several times as much.
  for (const key in value) if (value[key] !== undefined && key !== '__proto__') result[key] = value[key];
  return result as T;
}

/** JSON with sorted keys, so that equal values give equal text. */
export function stableJson(value: unknown): string {
  const sorted = (_key: string, field: unknown): unknown =>
    isObject(field) ? Object.fromEntries(Object.entries(field).sort(([a], [b]) => (a < b ? -1 : 1))) : field;
  return JSON.stringify(value ?? null, sorted);
}

export function nestsDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((field) => nestsDeeperThan(field, depth - 1));
}

/** Whether `whole` has everything in `part`; it may have more, as objects that a server filled in do. */
export function contains(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part)) {
    const entries = asList(whole);
    return entries.length === part.length && part.every((entry, index) => contains(entries[index], entry));
  }
  if (!isObject(part)) return part === undefined || whole === part;
  return Object.entries(part).every(([key, field]) => contains(isObject(whole) ? whole[key] : undefined, field));
}

/** Undefined for what is not JSON. The parser's own error would quote the text. */
export function parseJson(body: Buffer | string): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}
