import type { FoundBucket } from '../../../backends/contract/backend.ts';
import type { Context } from '../../loop/context.ts';
import { riskRefusal } from '../../store/risks.ts';
import { acceptsRisk } from '../../../schemas/kinds/object-store/object-store.ts';

/** Only the server can refuse to delete a bucket at the very moment that an object arrives. */
export async function deleteIfEmpty(bucket: FoundBucket, context: Context): Promise<void> {
  const { buckets } = context.backend;
  if (!acceptsRisk(context.store, 'DeleteTakesObjects') && (await buckets.wouldDeleteObjects?.(bucket))) {
    throw riskRefusal(
      'DeleteTakesObjects',
      'in a trial, the server deleted such a bucket with its objects, so one that arrives now would be lost',
      'start SeaweedFS with -s3.allowDeleteBucketNotEmpty=false, or stop its writers and delete the bucket by hand',
    );
  }
  await buckets.remove(bucket);
}
