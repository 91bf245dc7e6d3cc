import type { Website } from '../../schemas/kinds/bucket/browser-access.ts';
import { defined } from '../../schemas/values/json.ts';
import type { SettingAccess, SettingsApi } from '../contract/backend.ts';
import type { GarageAdmin, GarageBucket } from './admin.ts';
import { infoOf, namesOf } from './buckets.ts';
import { unlessEmpty } from '../../schemas/values/lists.ts';

const otherNames = (bucket: GarageBucket, name: string): string[] => namesOf(bucket).filter((alias) => alias !== name);

/** The settings that the admin API reads and writes in every version. */
export function garageSettings(admin: GarageAdmin): SettingsApi {
  const quotaOn = (limit: 'maxSize' | 'maxObjects'): SettingAccess<number> => ({
    read: async (name, found) => (await infoOf(admin, name, found)).quotas[limit] ?? undefined,
    // Garage replaces both limits at once.
    async write(name, most) {
      const { id, quotas } = await admin.bucket(name);
      await admin.post('UpdateBucket', { id }, { quotas: { ...quotas, [limit]: most ?? null } });
    },
  });

  const website: SettingAccess<Website> = {
    async read(name, found) {
      const { websiteAccess, websiteConfig } = await infoOf(admin, name, found);
      if (!websiteAccess) return undefined;
      return defined({
        indexDocument: websiteConfig?.indexDocument,
        errorDocument: websiteConfig?.errorDocument ?? undefined,
      });
    },
    async write(name, site) {
      const { id } = await admin.bucket(name);
      await admin.post('UpdateBucket', { id }, { websiteAccess: { enabled: site !== undefined, ...site } });
    },
  };

  const aliases: SettingAccess<string[]> = {
    read: async (name, found) => unlessEmpty(otherNames(await infoOf(admin, name, found), name)),
    async write(name, wanted = []) {
      const bucket = await admin.bucket(name);
      const had = otherNames(bucket, name);
      for (const globalAlias of had.filter((alias) => !wanted.includes(alias)))
        await admin.post('RemoveBucketAlias', {}, { bucketId: bucket.id, globalAlias });
      for (const globalAlias of wanted.filter((alias) => !had.includes(alias)))
        await admin.post('AddBucketAlias', {}, { bucketId: bucket.id, globalAlias });
    },
  };

  return { quota: quotaOn('maxSize'), objectQuota: quotaOn('maxObjects'), website, aliases };
}
