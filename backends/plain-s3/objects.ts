import type { Keys } from '../backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { BucketObjects } from '../objects.ts';
import { bucketObjects } from '../s3/objects.ts';
import { readVersioning } from '../s3/settings.ts';
import { unlessLacking } from './errors.ts';

/** What a server does not implement, none of its objects has. */
export function plainObjects(client: ApiClient, bucket: string, keys: Keys): BucketObjects {
  const objects = bucketObjects(client, bucket, keys);
  return {
    ...objects,
    tags: async (object) => (await unlessLacking(objects.tags(object))) ?? {},
    async *listVersions() {
      const versioning = await unlessLacking(readVersioning(client, bucket));
      if (!versioning?.Status) return void (yield* objects.list());
      const folders = new Set<string>();
      for await (const version of objects.listVersions()) {
        if (version.key.endsWith('/')) folders.add(version.key);
        yield version;
      }
      // Some servers leave folders out of their versions.
      for await (const object of objects.list()) if (object.key.endsWith('/') && !folders.has(object.key)) yield object;
    },
  };
}

export async function isEmpty(objects: BucketObjects): Promise<boolean> {
  return (await objects.list().next()).done === true && (await objects.listVersions().next()).done === true;
}
