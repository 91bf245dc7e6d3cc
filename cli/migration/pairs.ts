import type { BucketObjects, ListedObject } from '../../backends/objects.ts';

/** One bucket, on both servers. */
export interface Crossing {
  name: string;
  source: BucketObjects;
  /** Missing while there is no such bucket, or no key may read it. */
  destination: BucketObjects | undefined;
  /** Copies bear it as metadata. It is the same in every run, and for no other source. */
  stamp: string;
  destinationTakes(key: string): boolean;
}

export type Pair = [source: ListedObject, destination: ListedObject | undefined] | [undefined, ListedObject];

/** A stored format. */
export const STAMP = 'tenantry-migrated';

export async function isOurs({ destination, stamp }: Crossing, key: string): Promise<boolean> {
  return (await destination?.headers(key))?.[`x-amz-meta-${STAMP}`] === stamp;
}

/** Every name on either side, by walking both lists at once, so that no list is held. */
export async function* pairsIn({ source, destination }: Crossing): AsyncGenerator<Pair> {
  const [left, right] = [source.list(), destination?.list()];
  const next = async (list: AsyncGenerator<ListedObject> | undefined): Promise<ListedObject | undefined> =>
    (await list?.next())?.value as ListedObject | undefined;
  let [ours, theirs] = await Promise.all([next(left), next(right)]);
  while (ours ?? theirs) {
    const order = ours && theirs ? Buffer.compare(Buffer.from(ours.key), Buffer.from(theirs.key)) : ours ? -1 : 1;
    yield [order <= 0 ? ours : undefined, order >= 0 ? theirs : undefined] as Pair;
    if (order <= 0) ours = await next(left);
    if (order >= 0) theirs = await next(right);
  }
}
