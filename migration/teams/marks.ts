import type { Backend } from '../../backends/contract/backend.ts';
import { IN_TRANSIT, markStem, stemOfMark } from '../../engine/kinds/bucket/naming.ts';
import { itemResourceName } from '../../schemas/kinds/items.ts';
import { namespaceOf } from '../../schemas/resource.ts';
import type { Condition } from '../../schemas/status.ts';
import type { Losses } from '../losses.ts';
import type { Side } from '../sides.ts';

// Owner marks move with their buckets, so that each Bucket finds its data on the new server.

function isTenants(mark: string, bucket: string, { store }: Side): boolean {
  const resource = itemResourceName(store.metadata.name, 'Bucket', bucket);
  return stemOfMark(mark) === markStem(namespaceOf(store), resource);
}

/**
 * The owner marks that are to move. A Tenant that gets another name has other Buckets, so its own marks stay
 * behind.
 */
export function marksToCarry(marks: Map<string, string>, from: Side, to: Side): Map<string, string> {
  const isCarried = ([bucket, mark]: [string, string]): boolean =>
    !isTenants(mark, bucket, from) || isTenants(mark, bucket, to);
  return new Map([...marks].filter(isCarried));
}

/** Where a key can get past its policy, other namespaces get none unless the store accepts that. */
export function noteKeylessTeams(
  marks: Map<string, string>,
  to: Side,
  trial: Condition | undefined,
  losses: Losses,
): void {
  if (trial?.reason !== 'PartlyIsolated' || to.store.spec.acceptRisks?.includes('CrossBucketCopy')) return;
  const why =
    "if it is a team's, the team gets no key at the destination, unless acceptRisks in --to has CrossBucketCopy";
  for (const [bucket, mark] of marks) if (!isTenants(mark, bucket, to)) losses.add('keys', `bucket ${bucket}: ${why}`);
}

export function hasTenantsMarks(marks: Map<string, string>, side: Side): boolean {
  return [...marks].some(([bucket, mark]) => isTenants(mark, bucket, side));
}

/**
 * Whether a Bucket resource declares the bucket, so that the Tenant must not. `mark` is its owner mark at the
 * source.
 */
export async function isDeclaredElsewhere(bucket: string, mark: string | undefined, to: Side): Promise<boolean> {
  const [owner = mark] = (await to.backend.buckets.findByName(bucket))?.marks ?? [];
  return owner !== undefined && !isTenants(owner, bucket, to);
}

const inTransit = (mark: string): string => stemOfMark(mark) + IN_TRANSIT;

/** Marks a bucket as in transit: its Bucket waits for the proof, and no other Bucket can take it. */
export async function markInTransit({ buckets }: Backend, bucket: string, mark: string): Promise<void> {
  if ((await buckets.findByName(bucket))?.marks.length === 0) await buckets.addMark(bucket, inTransit(mark));
}

export async function markArrived({ buckets }: Backend, bucket: string, mark: string): Promise<void> {
  const found = await buckets.findByName(bucket);
  if (found?.marks.includes(inTransit(mark))) await buckets.replaceMark(found, inTransit(mark), mark);
}
