import type { SharedRead } from '../../concurrency/shared-read.ts';
import { asFailure, Failure } from '../../failures/failure.ts';
import type { CorsRule } from '../../schemas/kinds/bucket/browser-access.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import type { LifecycleRule } from '../../schemas/kinds/bucket/lifecycle.ts';
import { NO_READER, type Keys, type SettingAccess, type SettingsApi } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import { readSubresource } from '../s3/client.ts';
import { corsRulesIn, s3Cors } from '../s3/settings/cors.ts';
import { lifecycleRulesIn, s3Lifecycle } from '../s3/settings/settings.ts';
import type { GarageAdmin, GarageBucket } from './admin.ts';
import { infoOf } from './buckets.ts';
import type { Right, S3Access } from './s3-access.ts';
import { areAllFrom } from './versions.ts';
import { serverSaid } from '../../failures/classify.ts';

/** From this release on, a bucket's admin reply has its rules. */
const SHOWS_RULES_FROM = '2.3.0';

/** Rules that are written through S3, with a key that owns the bucket. */
interface Rules<T> {
  title: string;
  field: 'lifecycleRules' | 'corsRules';
  /** The least right that any release asks of a key that reads them. */
  toRead: Right;
  decode(rules: JsonObject[]): T | undefined;
  throughS3(client: ApiClient, as: Keys): SettingAccess<T>;
}

const LIFECYCLE: Rules<LifecycleRule[]> = {
  title: 'lifecycle',
  field: 'lifecycleRules',
  toRead: 'read',
  decode: (Rule) => lifecycleRulesIn({ Rule }),
  throughS3: s3Lifecycle,
};

const CORS: Rules<CorsRule[]> = {
  title: 'CORS',
  field: 'corsRules',
  toRead: 'owner',
  decode: (CORSRule) => corsRulesIn({ CORSRule }),
  throughS3: s3Cors,
};

function noReader(title: string): Failure {
  return new Failure('permanent', 'AccessDenied', `no key is allowed to read its ${title} rules`, { code: NO_READER });
}

/** Lifecycle and CORS rules. */
export function garageRules(
  s3: ApiClient,
  admin: GarageAdmin,
  access: S3Access,
  versions: SharedRead<string[]>,
): Required<Pick<SettingsApi, 'lifecycle' | 'cors'>> {
  async function readThroughS3<T>(rules: Rules<T>, name: string, bucket: GarageBucket): Promise<T | undefined> {
    // Before 2.5 an owner is not thereby a reader, and from then on a reader must be an owner.
    const owner = await access.forReading(bucket, 'owner', rules.toRead);
    const as = owner ?? (await access.forReading(bucket, rules.toRead));
    if (!as) throw noReader(rules.title);
    try {
      return await rules.throughS3(s3, as).read(name);
    } catch (error) {
      const { details } = asFailure(error);
      // From 2.5 only an owner may read them.
      if (!owner && serverSaid(error, /not allowed for this key/)) throw noReader(rules.title);
      if (details.httpStatus === 403) access.refused(as);
      const saysNone = details.emptyBody && [204, 404].includes(details.httpStatus ?? 0);
      if (!saysNone) throw error;
      // Up to 2.2, "no rules" has no code. It counts only if Garage itself answers a second question.
      await s3.xml({ ...readSubresource(name, 'location'), as }, 'LocationConstraint');
      return undefined;
    }
  }

  const accessTo = <T>(rules: Rules<T>): SettingAccess<T> => ({
    async read(name, found) {
      const bucket = await infoOf(admin, name, found);
      const shown = bucket[rules.field];
      if (shown) return rules.decode(shown);
      return areAllFrom(await versions.recent(), SHOWS_RULES_FROM) ? undefined : readThroughS3(rules, name, bucket);
    },
    async write(name, value) {
      const owner = await access.forWriting(await admin.bucket(name), 'owner');
      await rules.throughS3(s3, owner).write(name, value);
    },
  });

  return { lifecycle: accessTo(LIFECYCLE), cors: accessTo(CORS) };
}
