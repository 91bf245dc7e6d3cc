import { RESERVED_TAG_PREFIX } from '../../../schemas/fields.ts';
import { element, elements, textOf, toXml } from '../../../s3-documents/xml.ts';
import type { ApiClient } from '../../http/api-client.ts';
import { readSubresource, writeSubresource } from '../client.ts';
import type { JsonObject } from '../../../schemas/values/json.ts';

export const OWNER_TAG = `${RESERVED_TAG_PREFIX}owner`;

export type Tags = Record<string, string>;

export function tagsIn(tagging: JsonObject | undefined): Tags {
  return Object.fromEntries(
    elements(element(tagging, 'TagSet'), 'Tag').map((tag) => [textOf(tag, 'Key'), textOf(tag, 'Value')]),
  );
}

export function taggingOf(tags: Tags): string {
  return toXml('Tagging', { TagSet: { Tag: Object.entries(tags).map(([Key, Value]) => ({ Key, Value })) } });
}

/** MinIO says NoSuchTagSet for a missing bucket too, so no tags is no proof that the bucket exists. */
export async function readTags(client: ApiClient, bucket: string): Promise<Tags> {
  return tagsIn(await client.xml(readSubresource(bucket, 'tagging', 'NoSuchTagSet', 'NoSuchBucket'), 'Tagging'));
}

export async function writeTags(client: ApiClient, bucket: string, tags: Tags): Promise<void> {
  await client.send(writeSubresource(bucket, 'tagging', Object.keys(tags).length > 0 ? taggingOf(tags) : undefined));
}

/** Reads a bucket's mark, and gives the way to change it. */
export type OpenMark = (bucket: string) => Promise<{ mark: string | undefined; write(mark: string): Promise<void> }>;

export const markInTags =
  (client: ApiClient): OpenMark =>
  async (bucket) => {
    const tags = await readTags(client, bucket);
    return { mark: tags[OWNER_TAG], write: (mark) => writeTags(client, bucket, { ...tags, [OWNER_TAG]: mark }) };
  };
