import { comesToHold } from '../../concurrency/comes-to-hold.ts';
import { RESERVED_TAG_PREFIX } from '../../schemas/fields.ts';
import type { SealApi } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import { RECORDS_BUCKET } from '../own-buckets.ts';
import { readTags, writeTags } from '../s3/settings/tags.ts';
import type { Account } from './account.ts';
import { unlessLacking } from './errors.ts';
import { SETTING_SHOWS_MS } from './late.ts';

/** A stored format. */
const SEAL_TAG = `${RESERVED_TAG_PREFIX}seal`;

/** One tag of the records' bucket serves for every name, because a bucket's tags can only be replaced all at once. */
export function plainSeals(client: ApiClient, account: Account): SealApi {
  async function read(): Promise<string | undefined> {
    const bucket = await account.findOwn(RECORDS_BUCKET);
    if (!bucket) return undefined;
    const tags = await unlessLacking(readTags(client, bucket));
    return tags ? tags[SEAL_TAG] : '';
  }
  return {
    rights: 's3:GetBucketTagging and s3:PutBucketTagging there',
    isShared: true,
    read,
    async write(_name, value) {
      const bucket = await account.makeOwn(RECORDS_BUCKET);
      await writeTags(client, bucket, { ...(await readTags(client, bucket)), [SEAL_TAG]: value });
      await comesToHold(async () => (await read()) !== undefined, SETTING_SHOWS_MS);
    },
  };
}
