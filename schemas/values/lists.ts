/** Servers and statuses leave a list out in place of keeping an empty one. */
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
