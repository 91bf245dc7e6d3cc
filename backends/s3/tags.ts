import { RESERVED_TAG_PREFIX } from '../../schemas/fields.ts';
import { element, elements, textOf, toXml } from '../../s3-documents/xml.ts';
import type { ApiClient } from '../http/api-client.ts';
import { readSubresource, writeSubresource } from './client.ts';

export const OWNER_TAG = `${RESERVED_TAG_PREFIX}owner`;

export type Tags = Record<string, string>;

/** MinIO says NoSuchTagSet for a missing bucket too, so no tags is no proof that the bucket exists. */
export async function readTags(client: ApiClient, bucket: string): Promise<Tags> {
  const tagging = await client.xml(readSubresource(bucket, 'tagging', 'NoSuchTagSet', 'NoSuchBucket'), 'Tagging');
  return Object.fromEntries(
    elements(element(tagging, 'TagSet'), 'Tag').map((tag) => [textOf(tag, 'Key'), textOf(tag, 'Value')]),
  );
}

export async function writeTags(client: ApiClient, bucket: string, tags: Tags): Promise<void> {
  const Tag = Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
  await client.send(
    writeSubresource(bucket, 'tagging', Tag.length > 0 ? toXml('Tagging', { TagSet: { Tag } }) : undefined),
  );
}
