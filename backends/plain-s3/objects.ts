import { asFailure } from '../../failures/failure.ts';
import type { Keys } from '../backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { BucketObjects } from '../objects.ts';
import { bucketObjects } from '../s3/objects.ts';
import { isLacking, unlessLacking } from './errors.ts';

/** What a server does not implement, none of its objects has. */
export function plainObjects(client: ApiClient, bucket: string, keys: Keys): BucketObjects {
  const objects = bucketObjects(client, bucket, keys);
  return {
    ...objects,
    tags: async (object) => (await unlessLacking(objects.tags(object))) ?? {},
    async *listVersions() {
      try {
        yield* objects.listVersions();
      } catch (error) {
        if (!isLacking(asFailure(error))) throw error;
        yield* objects.list();
      }
    },
  };
}

export async function isEmpty(objects: BucketObjects): Promise<boolean> {
  return (await objects.list().next()).done === true && (await objects.listVersions().next()).done === true;
}
