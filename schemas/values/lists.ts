/** Undefined for an empty list, which servers and statuses leave out. */
export function unlessEmpty<T>(entries: T[] | undefined): T[] | undefined {
  return entries?.length ? entries : undefined;
}

export function distinctSorted<T extends string>(texts: T[] = []): T[] {
  return [...new Set(texts)].sort();
}

/** The clauses that apply, as one text. Undefined if none does. */
export function sentenceOf(clauses: (string | false | undefined)[]): string | undefined {
  return clauses.filter(Boolean).join('; ') || undefined;
}
