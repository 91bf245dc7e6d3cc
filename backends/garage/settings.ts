import { asFailure, Failure } from '../../failures/failure.ts';
import type { CorsRule, Website } from '../../schemas/browser-access.ts';
import { defined } from '../../schemas/json.ts';
import type { LifecycleRule } from '../../schemas/lifecycle.ts';
import { NO_READER, type FoundBucket, type Keys, type SettingAccess, type SettingsApi } from '../backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import { readSubresource } from '../s3/client.ts';
import { readCors, writeCors } from '../s3/cors.ts';
import { readLifecycle, writeLifecycle } from '../s3/settings.ts';
import type { GarageAdmin, GarageBucket } from './admin.ts';
import { infoBehind, namesOf } from './buckets.ts';
import type { Right, S3Access } from './s3-access.ts';

/** A setting that only S3 has, and only for a key with `right`. */
interface ThroughS3<T> {
  title: string;
  right: Right;
  read(client: ApiClient, bucket: string, as: Keys): Promise<T | undefined>;
  write(client: ApiClient, bucket: string, value: T | undefined, as: Keys): Promise<void>;
}

const LIFECYCLE: ThroughS3<LifecycleRule[]> = {
  title: 'lifecycle',
  right: 'read',
  read: readLifecycle,
  write: writeLifecycle,
};
const CORS: ThroughS3<CorsRule[]> = { title: 'CORS', right: 'owner', read: readCors, write: writeCors };

export function garageSettings(s3: ApiClient, admin: GarageAdmin, access: S3Access): SettingsApi {
  const infoOf = async (name: string, found: FoundBucket | undefined): Promise<GarageBucket> =>
    (found && infoBehind(found)) ?? admin.bucket(name);

  const throughS3 = <T>(setting: ThroughS3<T>): SettingAccess<T> => ({
    async read(name, found) {
      const as = await access.forReading(await infoOf(name, found), setting.right);
      if (!as)
        throw new Failure('permanent', 'AccessDenied', `no key is allowed to read its ${setting.title} rules`, {
          code: NO_READER,
        });
      try {
        return await setting.read(s3, name, as);
      } catch (error) {
        const { httpStatus, code, emptyBody } = asFailure(error).details;
        if (httpStatus === 403) access.refused(as);
        if (httpStatus !== 404 || code || !emptyBody) throw error;
        // "No rules" is a 404 with no code. It counts only if Garage itself answers a second question.
        await s3.xml({ ...readSubresource(name, 'location'), as }, 'LocationConstraint');
        return undefined;
      }
    },
    write: async (name, value) =>
      setting.write(s3, name, value, await access.forWriting(await admin.bucket(name), setting.right)),
  });

  const quota: SettingAccess<number> = {
    read: async (name, found) => (await infoOf(name, found)).quotas.maxSize ?? undefined,
    extrasOf: async (name) =>
      (await admin.bucket(name)).quotas.maxObjects ? ['a quota on the number of objects'] : [],
    async write(name, bytes) {
      const { id, quotas } = await admin.bucket(name);
      await admin.post('UpdateBucket', { id }, { quotas: { ...quotas, maxSize: bytes ?? null } });
    },
  };

  const website: SettingAccess<Website> = {
    async read(name, found) {
      const { websiteAccess, websiteConfig } = await infoOf(name, found);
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
    async read(name, found) {
      const others = namesOf(await infoOf(name, found)).filter((alias) => alias !== name);
      return others.length > 0 ? others : undefined;
    },
    async write(name, wanted = []) {
      const bucket = await admin.bucket(name);
      const had = namesOf(bucket).filter((alias) => alias !== name);
      for (const globalAlias of had.filter((alias) => !wanted.includes(alias)))
        await admin.post('RemoveBucketAlias', {}, { bucketId: bucket.id, globalAlias });
      for (const globalAlias of wanted.filter((alias) => !had.includes(alias)))
        await admin.post('AddBucketAlias', {}, { bucketId: bucket.id, globalAlias });
    },
  };

  return { quota, lifecycle: throughS3(LIFECYCLE), cors: throughS3(CORS), website, aliases };
}
