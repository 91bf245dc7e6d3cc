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
import { readCors, writeCors } from '../../s3/settings/cors.ts';
import { provenCors } from '../../s3/settings/preflight.ts';
import { readLifecycle, s3Settings } from '../../s3/settings/settings.ts';
import { plainEncryption, withFloor } from './encryption.ts';
import { isLacking, unlessLacking } from '../errors.ts';
import { awaitingWrites } from './late-writes.ts';
import { SETTING_SHOWS_MS } from '../late.ts';
import { otherOpenings, type Openings } from './other-openings.ts';
import { plainPolicy } from './policy.ts';
import { withPublicAccess } from './public-access.ts';
import { plainRetention } from './retention.ts';
import type { BareServer } from '../scratch.ts';

const LEAST_TO_MOVE = 'x-amz-transition-default-minimum-object-size';

interface Quirks {
  /** A gateway sends an empty 404 too, so this is only for a setting that can hide no access. */
  saysNoneWith404?: boolean;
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
    read: (bucket) => readCors(client, bucket),
    write: (bucket, rules) => writeCors(client, bucket, rules),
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
      const [index, error] = [
        textOf(element(site, 'IndexDocument'), 'Suffix'),
        textOf(element(site, 'ErrorDocument'), 'Key'),
      ];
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
    read: (bucket) => readLifecycle(client, bucket),
    async write(bucket, rules, seen) {
      const call = writeSubresource(bucket, 'lifecycle', rules && lifecycleXml(rules));
      const leastSize = rules && seen && (await leastSizeOf(bucket));
      await client.send({ ...call, headers: { ...call.headers, ...(leastSize && { [LEAST_TO_MOVE]: leastSize }) } });
    },
  };
}

export function plainSettings(server: BareServer, buckets: Openings): SettingsApi {
  const { client, unsigned } = server;
  const { versioning, tags } = s3Settings(client);
  const guarded = <T>(title: string, access: SettingAccess<T>, quirks?: Quirks): SettingAccess<T> =>
    guard(client, title, access, quirks);
  return {
    policy: {
      ...withPublicAccess(client, guarded('bucket policies', plainPolicy(client))),
      ...otherOpenings(buckets),
    },
    versioning: guarded('versioning', versioning),
    retention: guarded('object lock', plainRetention(client)),
    encryption: withFloor(guarded('default encryption', plainEncryption(server))),
    tags: guarded('bucket tags', tags),
    lifecycle: guarded('lifecycle rules', lifecycle(client), { saysNoneWith404: true, wavers: true }),
    cors: provenCors(guarded('CORS rules', cors(client), { saysNoneWith404: true }), unsigned, SETTING_SHOWS_MS),
    website: guarded('websites', website(client)),
  };
}
