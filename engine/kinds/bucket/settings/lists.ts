/** A server has no empty list: it has none. */
export function unlessEmpty<T>(entries: T[] | undefined): T[] | undefined {
  return entries?.length ? entries : undefined;
}

export function distinctSorted<T extends string>(texts: T[] = []): T[] {
  return [...new Set(texts)].sort();
}
