import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { isObject, parseJson } from '../../schemas/values/json.ts';
import { textOf } from '../../s3-documents/xml.ts';
import { asFailure } from '../../failures/failure.ts';
import type { RecordApi } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import { creationOf } from '../s3/bucket-list.ts';
import { markInTags, type OpenMark } from '../s3/settings/tags.ts';
import type { Account } from './account.ts';
import { isLacking } from './errors.ts';
import { comesToHold } from '../../concurrency/comes-to-hold.ts';
import { SETTING_SHOWS_MS } from './late.ts';

/** A stored format. It has an object for each marked bucket, with the mark and the time at which that bucket was made. */
export const MARKS = `${RESERVED_NAME_PREFIX}marks`;

/** A mark is a tag. Only on a server without bucket tags is it kept in a bucket of ours. */
export function plainMarks(client: ApiClient, account: Account, records: RecordApi): OpenMark {
  const inTags = markInTags(client);
  /** Whether the server has bucket tags. Once known it stays so, or one odd reply would hide every mark. */
  let hasTags: boolean | undefined;

  /** A bucket that was made again under the name is not the one that was marked. */
  async function inRecords(bucket: string): ReturnType<OpenMark> {
    const madeAt = async (): Promise<string | undefined> => {
      const listed = creationOf(await account.listings.recent(), bucket);
      return (listed ?? creationOf(await account.listings.fresh(), bucket))?.toISOString();
    };
    const record = parseJson((await records.get(MARKS, bucket)) ?? '');
    return {
      mark: isObject(record) && record.madeAt === (await madeAt()) ? textOf(record, 'mark') : undefined,
      write: async (mark) => records.put(MARKS, bucket, JSON.stringify({ mark, madeAt: await madeAt() }), true),
    };
  }

  return async (bucket) => {
    if (hasTags === false) return inRecords(bucket);
    try {
      const tagged = await inTags(bucket);
      hasTags = true;
      return {
        mark: tagged.mark,
        async write(mark) {
          await tagged.write(mark);
          // Waits until the mark shows. Otherwise the next write of tags would go by a reading without it, and take it
          // off again.
          await comesToHold(async () => (await inTags(bucket)).mark === mark, SETTING_SHOWS_MS);
        },
      };
    } catch (error) {
      if (hasTags || !isLacking(asFailure(error))) throw error;
      hasTags = false;
      return inRecords(bucket);
    }
  };
}
