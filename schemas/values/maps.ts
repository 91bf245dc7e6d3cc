/** The map's value for the key. If it has none, one is made and kept. */
export function getOrAdd<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  make: () => NoInfer<Value>,
): Value {
  const known = map.get(key);
  if (known !== undefined) return known;
  const made = make();
  map.set(key, made);
  return made;
}

/** The values of each key, in their order. Node 20 has no `Map.groupBy`. */
export function grouped<Key, Value>(pairs: (readonly [Key, Value])[]): Map<Key, Value[]> {
  const groups = new Map<Key, Value[]>();
  for (const [key, value] of pairs) getOrAdd(groups, key, () => []).push(value);
  return groups;
}
