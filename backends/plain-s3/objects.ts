import type { Keys } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { BucketObjects, ListedObject } from '../contract/objects.ts';
import { listObjects, versionPages, type VersionPage } from '../s3/object-lists.ts';
import { bucketObjects } from '../s3/objects.ts';
import { readVersioning } from '../s3/settings/settings.ts';
import { unlessLacking } from './errors.ts';

// SeaweedFS fills a page in the order of its folders, and starts the next after the page's last key in the order of
// bytes. So a page that ends in logs/1 makes it skip logs-old/1, and one that ends in a-b makes it skip a.

type Pages = (query: Record<string, string>) => AsyncGenerator<VersionPage>;

/** The prefixes of `key` where the two orders can differ: those that end in a slash, or in a character that sorts lower. */
function forksIn(key: string, from: number): string[] {
  return [...key.matchAll(/[^0-\uffff]/g)]
    .filter(({ index }) => index > 0 && index >= from)
    .map(({ index }) => key.slice(0, index + 1));
}

/** The versions that come before `fork` in the order of bytes, and after it in the order of folders. */
async function* skippedAt(pages: Pages, fork: string): AsyncGenerator<ListedObject> {
  const stem = fork.slice(0, -1);
  const isSkipped = (name: string): boolean => name === stem || (fork.endsWith('/') && name < fork);
  for await (const { versions, folders } of pages({ prefix: stem, delimiter: '/' })) {
    yield* versions.filter(({ key }) => isSkipped(key));
    for (const folder of folders.filter(isSkipped)) yield* everyVersion(pages, folder);
    const names = [...versions.map(({ key }) => key), ...folders];
    if (names.some((name) => name > `${stem}0`)) return;
  }
}

/** After each page, asks for what a server may skip there. So some versions come twice. */
async function* everyVersion(pages: Pages, prefix = ''): AsyncGenerator<ListedObject> {
  let asked: string[] = [];
  for await (const { versions, isLast } of pages(prefix ? { prefix } : {})) {
    yield* versions;
    const forks = isLast ? [] : forksIn(versions.at(-1)?.key ?? '', prefix.length);
    for (const fork of forks.filter((one) => !asked.includes(one))) yield* skippedAt(pages, fork);
    asked = forks;
  }
}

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
