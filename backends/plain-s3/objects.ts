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

/** The starts of `key` up to and with each slash, and each character that comes before a slash. */
function turnsIn(key: string, from: number): string[] {
  return [...key.matchAll(/[^0-\uffff]/g)]
    .filter(({ index }) => index > 0 && index >= from)
    .map(({ index }) => key.slice(0, index + 1));
}

/** What comes before `turn` in the order of bytes, and after it in the order of folders. */
async function* skippedAt(pages: Pages, turn: string): AsyncGenerator<ListedObject> {
  const stem = turn.slice(0, -1);
  const isSkipped = (name: string): boolean => name === stem || (turn.endsWith('/') && name < turn);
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
    const turns = isLast ? [] : turnsIn(versions.at(-1)?.key ?? '', prefix.length);
    for (const turn of turns.filter((one) => !asked.includes(one))) yield* skippedAt(pages, turn);
    asked = turns;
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
