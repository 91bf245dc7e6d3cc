import type { Keys } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { BucketObjects } from '../contract/objects.ts';
import { listObjects, versionPages } from '../s3/object-lists.ts';
import { bucketObjects } from '../s3/objects.ts';
import { readVersioning } from '../s3/settings/settings.ts';
import { unlessLacking } from './errors.ts';
import { everyVersion } from './versions.ts';

/** Where the server does not implement tags or locks, its objects count as having none. */
export function plainObjects(client: ApiClient, bucket: string, keys: Keys): BucketObjects {
  const objects = bucketObjects(client, bucket, keys);
  return {
    ...objects,
    tags: async (object) => (await unlessLacking(objects.tags(object))) ?? {},
    async *listVersions(prefix) {
      const versioning = await unlessLacking(readVersioning(client, bucket));
      if (versioning?.Status) yield* everyVersion((query) => versionPages(client, bucket, keys, query), prefix);
      else yield* listObjects(client, bucket, { as: keys, query: prefix ? { prefix } : {} });
    },
  };
}

export async function isEmpty(objects: BucketObjects): Promise<boolean> {
  return (await objects.list().next()).done === true && (await objects.listVersions().next()).done === true;
}
