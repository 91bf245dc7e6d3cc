import { permanent } from '../../failures/failure.ts';
import { element, elements, textOf } from '../../s3-documents/xml.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import type { ApiClient } from '../http/api-client.ts';

const MOST_PAGES = 1000;
/** As many as MinIO advises for one deployment. */
const MOST_BUCKETS = 500_000;

export interface BucketList {
  /** The id of the key's account. Many servers give the same id for every key. */
  owner: string;
  buckets: JsonObject[];
}

export async function listBuckets(client: ApiClient, paging: Record<string, string> = {}): Promise<BucketList> {
  const buckets: JsonObject[] = [];
  for (let pages = 0, token = ''; pages < MOST_PAGES && buckets.length <= MOST_BUCKETS; pages++) {
    const query = token ? { ...paging, 'continuation-token': token } : paging;
    const page = await client.xml(
      { operation: 'list buckets', method: 'GET', path: [], query, isList: true },
      'ListAllMyBucketsResult',
    );
    for (const bucket of elements(element(page, 'Buckets'), 'Bucket')) buckets.push(bucket);
    token = textOf(page ?? {}, 'ContinuationToken');
    if (!token && buckets.length <= MOST_BUCKETS) return { owner: textOf(element(page, 'Owner'), 'ID'), buckets };
  }
  throw permanent(
    'LimitExceeded',
    `the list of buckets is longer than the limit of ${MOST_PAGES} pages, or 500,000 buckets`,
  );
}

export const namesIn = ({ buckets }: BucketList): string[] => buckets.map((bucket) => textOf(bucket, 'Name'));

export function creationOf({ buckets }: BucketList, name: string): Date | undefined {
  const listed = buckets.find(({ Name }) => Name === name);
  return listed && new Date(textOf(listed, 'CreationDate'));
}
