import { element } from '../../../s3-documents/xml.ts';
import type { Retention } from '../../../schemas/kinds/bucket/bucket.ts';
import type { JsonObject } from '../../../schemas/values/json.ts';
import type { SettingAccess } from '../../contract/backend.ts';
import type { ApiClient } from '../../http/api-client.ts';
import { readObjectLock, s3Settings, writeRetention } from '../../s3/settings/settings.ts';
import { unlessLacking } from '../errors.ts';

/** The elements of the default retention that have no field, such as an event hold, with the mode that they need. */
async function withoutField(client: ApiClient, bucket: string): Promise<JsonObject | undefined> {
  const rule = element(element(await readObjectLock(client, bucket), 'Rule'), 'DefaultRetention');
  const { Mode, Days: _days, Years: _years, ...others } = rule;
  return Object.keys(others).length > 0 ? { Mode, ...others } : undefined;
}

/** A write replaces the whole rule, so what has no field is sent again. */
export function plainRetention(client: ApiClient): SettingAccess<Retention> {
  return {
    ...s3Settings(client).retention,
    async extrasOf(bucket) {
      const { Mode: _mode, ...others } = (await unlessLacking(withoutField(client, bucket))) ?? {};
      return Object.keys(others).map((name) => `the ${name} of its default retention`);
    },
    write: async (bucket, retention) => writeRetention(client, bucket, retention, await withoutField(client, bucket)),
  };
}
