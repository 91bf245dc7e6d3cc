import { pMapIterable } from 'p-map';

/** Like p-map, which keeps every result, but in constant memory. A slow entry holds up no other. */
export async function forEach<T>(
  entries: AsyncIterable<T>,
  concurrency: number,
  work: (entry: T) => Promise<void>,
): Promise<void> {
  for await (const done of pMapIterable(entries, work, { concurrency, preserveOrder: false })) void done;
}
