import { asFailure, permanent } from '../../../failures/failure.ts';
import { lifecycleXml } from '../../../s3-documents/lifecycle.ts';
import { element, textOf, toXml } from '../../../s3-documents/xml.ts';
import type { CorsRule, Website } from '../../../schemas/kinds/bucket/browser-access.ts';
import { defined, type JsonObject } from '../../../schemas/values/json.ts';
import type { LifecycleRule } from '../../../schemas/kinds/bucket/lifecycle.ts';
import type { SettingAccess, SettingsApi } from '../../contract/backend.ts';
import type { ApiClient } from '../../http/api-client.ts';
import { headerOf } from '../../http/transport.ts';
import { bucketExists } from '../../s3/buckets.ts';
import { readSubresource, writeSubresource } from '../../s3/client.ts';
import { s3Cors } from '../../s3/settings/cors.ts';
import { provenCors } from '../../s3/settings/preflight.ts';
import { s3Settings, readObjectLock, writeRetention, s3Lifecycle } from '../../s3/settings/settings.ts';
import { plainEncryption, allowingForcedEncryption } from './encryption.ts';
import { isLacking, unlessLacking } from '../errors.ts';
import { awaitingWrites } from './late-writes.ts';
import { SETTING_SHOWS_MS } from '../late.ts';
import { otherOpenings, type Openings } from './other-openings.ts';
import { plainPolicy } from './policy.ts';
import { withPublicAccess } from './public-access.ts';
import type { BareServer } from '../scratch.ts';
import type { Retention } from '../../../schemas/kinds/bucket/bucket.ts';

const LEAST_TO_MOVE = 'x-amz-transition-default-minimum-object-size';

interface Quirks {
  /** An empty 404 means "not set". A gateway sends that too, so this is only for a setting that can hide no access. */
  saysNoneWith404?: boolean;
  /** After a write, reads may show the old value and the new one in turn. */
  wavers?: boolean;
}

/**
 * A setting that the server may lack. Some servers take a DELETE that they do not know for one of the whole bucket, so
 * each write follows a read that the server understood.
 */
function guard<T>(client: ApiClient, title: string, access: SettingAccess<T>, quirks: Quirks = {}): SettingAccess<T> {
  const read = (bucket: string): Promise<T | undefined> =>
    access.read(bucket).catch(async (error: unknown) => {
      const { emptyBody, httpStatus = 0 } = asFailure(error).details;
      // Some say "none" with no code. It counts only if the server itself answers a second question.
      const saysNone = emptyBody && (httpStatus === 204 || (httpStatus === 404 && quirks.saysNoneWith404));
      if (saysNone && (await bucketExists(client, bucket))) return undefined;
      throw error;
    });
  const awaiting = awaitingWrites(title, { ...access, read }, quirks.wavers);
  return {
    ...access,
    read: (bucket) => unlessLacking(awaiting.read(bucket)),
    async rewrite(bucket, value) {
      await access.write(bucket, value, await read(bucket));
      awaiting.forget(bucket);
    },
    async write(bucket, value, seen) {
      try {
        await awaiting.write(bucket, value, seen);
      } catch (error) {
        const failure = asFailure(error);
        if (!isLacking(failure)) throw error;
        const message = `the server does not implement ${title}, or not all that is asked: remove it, or use another store`;
        throw permanent('Unsupported', message).with({ httpStatus: failure.details.httpStatus ?? 501 });
      }
    },
  };
}

function cors(client: ApiClient): SettingAccess<CorsRule[]> {
  return {
    ...s3Cors(client),
    withoutDefaults: (shown, declared) =>
      shown.map((rule, index) => {
        const isFilledIn =
          rule.maxAgeSeconds === 0 && (declared as CorsRule[] | undefined)?.[index]?.maxAgeSeconds === undefined;
        return isFilledIn ? defined({ ...rule, maxAgeSeconds: undefined }) : rule;
      }),
  };
}

function website(client: ApiClient): SettingAccess<Website> {
  const root = 'WebsiteConfiguration';
  const read = (bucket: string): Promise<JsonObject | undefined> =>
    client.xml(readSubresource(bucket, 'website', `NoSuch${root}`), root);
  return {
    async read(bucket) {
      const site = await read(bucket);
      const index = textOf(element(site, 'IndexDocument'), 'Suffix');
      const error = textOf(element(site, 'ErrorDocument'), 'Key');
      return site && defined({ indexDocument: index || undefined, errorDocument: error || undefined });
    },
    async extrasOf(bucket, site) {
      const { RoutingRules, RedirectAllRequestsTo } = (site && (await read(bucket))) ?? {};
      return RoutingRules || RedirectAllRequestsTo ? ["its website's redirects"] : [];
    },
    async write(bucket, site, seen) {
      const configuration = site && {
        IndexDocument: { Suffix: site.indexDocument },
        ErrorDocument: site.errorDocument && { Key: site.errorDocument },
        RoutingRules: (seen && (await read(bucket))?.RoutingRules) || undefined,
      };
      await client.send(writeSubresource(bucket, 'website', configuration && toXml(root, configuration)));
    },
  };
}

/** A write replaces the whole configuration, and AWS takes a missing header for its default. */
function lifecycle(client: ApiClient): SettingAccess<LifecycleRule[]> {
  const leastSizeOf = async (bucket: string): Promise<string | undefined> => {
    const reply = await client.send(readSubresource(bucket, 'lifecycle', 'NoSuchLifecycleConfiguration'));
    return reply && headerOf(reply, LEAST_TO_MOVE);
  };
  return {
    ...s3Lifecycle(client),
    async write(bucket, rules, seen) {
      const call = writeSubresource(bucket, 'lifecycle', rules && lifecycleXml(rules));
      const leastSize = rules && seen && (await leastSizeOf(bucket));
      await client.send({ ...call, headers: { ...call.headers, ...(leastSize && { [LEAST_TO_MOVE]: leastSize }) } });
    },
  };
}

/** The elements of the default retention that have no field, such as an event hold, with the mode that they need. */
async function withoutField(client: ApiClient, bucket: string): Promise<JsonObject | undefined> {
  const rule = element(element(await readObjectLock(client, bucket), 'Rule'), 'DefaultRetention');
  const { Mode, Days: _days, Years: _years, ...others } = rule;
  return Object.keys(others).length > 0 ? { Mode, ...others } : undefined;
}

/** A write replaces the whole rule, so what has no field is sent again. */
function plainRetention(client: ApiClient): SettingAccess<Retention> {
  return {
    ...s3Settings(client).retention,
    async extrasOf(bucket) {
      const { Mode: _mode, ...others } = (await unlessLacking(withoutField(client, bucket))) ?? {};
      return Object.keys(others).map((name) => `the ${name} of its default retention`);
    },
    write: async (bucket, retention) => writeRetention(client, bucket, retention, await withoutField(client, bucket)),
  };
}

export function plainSettings(server: BareServer, buckets: Openings): SettingsApi {
  const { client, unsigned } = server;
  const { versioning, tags } = s3Settings(client);
  return {
    policy: {
      ...withPublicAccess(client, guard(client, 'bucket policies', plainPolicy(client))),
      ...otherOpenings(buckets),
    },
    versioning: guard(client, 'versioning', versioning),
    retention: guard(client, 'object lock', plainRetention(client)),
    encryption: allowingForcedEncryption(guard(client, 'default encryption', plainEncryption(server))),
    tags: guard(client, 'bucket tags', tags),
    lifecycle: guard(client, 'lifecycle rules', lifecycle(client), { saysNoneWith404: true, wavers: true }),
    cors: provenCors(guard(client, 'CORS rules', cors(client), { saysNoneWith404: true }), unsigned, SETTING_SHOWS_MS),
    website: guard(client, 'websites', website(client)),
  };
}
