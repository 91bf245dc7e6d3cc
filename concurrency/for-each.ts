/** At most `parallelism` at once, and without reading ahead. The first failure ends it. */
export async function forEach<T>(
  entries: AsyncIterable<T> | Iterable<T>,
  parallelism: number,
  work: (entry: T) => Promise<void>,
): Promise<void> {
  const iterator = Symbol.asyncIterator in entries ? entries[Symbol.asyncIterator]() : entries[Symbol.iterator]();
  let hasFailed = false;
  const worker = async (): Promise<void> => {
    for (let step = await iterator.next(); !step.done && !hasFailed; step = await iterator.next())
      await work(step.value).catch((error: unknown) => {
        hasFailed = true;
        throw error;
      });
  };
  await Promise.all(Array.from({ length: parallelism }, worker));
}
