import type { Capabilities } from '../../backends/capabilities.ts';
import type { BucketObjects, ListedObject } from '../../backends/objects.ts';

/** One bucket, on both servers. */
export interface BucketPair {
  name: string;
  source: BucketObjects;
  /** Missing while there is no such bucket, or no key may read it. */
  destination: BucketObjects | undefined;
  /** Copies bear it as metadata. It is the same in every run, and for no other source. */
  stamp: string;
  destinationCan: Capabilities;
}

export interface Original extends ListedObject {
  /** The destination would leave it out of its lists, since another object has the name of one of its folders. */
  wouldBeHidden: boolean;
}

export type ObjectPair = [source: Original, destination: ListedObject | undefined] | [undefined, ListedObject];

/** A stored format. */
export const STAMP = 'tenantry-migrated';

export async function isOurs({ destination, stamp }: BucketPair, key: string): Promise<boolean> {
  return (await destination?.headers(key))?.[`x-amz-meta-${STAMP}`] === stamp;
}

async function* originalsIn({ source, destinationCan }: BucketPair): AsyncGenerator<Original> {
  // Lists are sorted, so only the names that begin the present one need be kept.
  let beginnings: string[] = [];
  for await (const object of source.list()) {
    const { key } = object;
    beginnings = beginnings.filter((name) => key.startsWith(name));
    const isNested = beginnings.some((name) => key.startsWith(`${name}/`) && key !== `${name}/`);
    beginnings.push(key);
    yield { ...object, wouldBeHidden: isNested && destinationCan.hidesNestedObjects };
  }
}

/** Every name on either side, by walking both lists at once, so that no list is held. */
export async function* objectPairsIn(pair: BucketPair): AsyncGenerator<ObjectPair> {
  const [left, right] = [originalsIn(pair), pair.destination?.list()];
  const next = async (list: AsyncGenerator<ListedObject> | undefined): Promise<ListedObject | undefined> =>
    (await list?.next())?.value as ListedObject | undefined;
  let [ours, theirs] = await Promise.all([next(left), next(right)]);
  while (ours ?? theirs) {
    const order = ours && theirs ? Buffer.compare(Buffer.from(ours.key), Buffer.from(theirs.key)) : ours ? -1 : 1;
    yield [order <= 0 ? ours : undefined, order >= 0 ? theirs : undefined] as ObjectPair;
    if (order <= 0) ours = await next(left);
    if (order >= 0) theirs = await next(right);
  }
}
