import { rmSync } from 'node:fs';
import { byBytes } from '../backends/contract/objects.ts';
import { Spool } from './spool.ts';

const RUN = 50_000;

type Keyed = { key: string };

const inOrder = (a: Keyed, b: Keyed): number => byBytes(a.key, b.key);

/** Where two entries have the same key, the entry from the earlier list comes first. */
async function* merged<T extends Keyed>(lists: AsyncGenerator<T>[]): AsyncGenerator<T> {
  const [only] = lists;
  if (lists.length < 2) return void (yield* only ?? []);
  const half = Math.floor(lists.length / 2);
  const [earlier, later] = [merged(lists.slice(0, half)), merged(lists.slice(half))];
  let head = await later.next();
  for await (const entry of earlier) {
    for (; !head.done && inOrder(head.value, entry) < 0; head = await later.next()) yield head.value;
    yield entry;
  }
  for (; !head.done; head = await later.next()) yield head.value;
}

/** For a server that lists folder by folder, so that `a/b` comes before `a.b`. Long lists are sorted on disk. */
export async function* sortedByKey<T extends Keyed>(
  list: AsyncIterable<T>,
  runLength: number = RUN,
): AsyncGenerator<T> {
  const runs: Spool<T>[] = [];
  let held: T[] = [];
  const setAside = (): void => {
    const run = new Spool<T>();
    for (const entry of held.sort(inOrder)) run.add(entry);
    run.flush();
    runs.push(run);
    held = [];
  };
  for await (const entry of list) if (held.push(entry) >= runLength) setAside();
  if (runs.length === 0) return yield* held.sort(inOrder);
  setAside();
  try {
    yield* merged(runs.map((run) => run.entries()));
  } finally {
    for (const run of runs) rmSync(run.flush());
  }
}
