import { isDeepStrictEqual as equal } from 'node:util';
import { asFailure, permanent } from '../../failures/failure.ts';
import { element, elements, textOf, toXml } from '../../s3-documents/xml.ts';
import type { CorsRule, Website } from '../../schemas/browser-access.ts';
import type { Encryption } from '../../schemas/bucket.ts';
import { defined, type JsonObject } from '../../schemas/json.ts';
import type { SettingAccess, SettingsApi } from '../backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import { readSubresource, writeSubresource } from '../s3/client.ts';
import { readCors, writeCors } from '../s3/cors.ts';
import { readEncryptionRule, s3Settings, writeEncryption } from '../s3/settings.ts';
import { isLacking, unlessLacking } from './errors.ts';
import { comesToHold, SETTING_SHOWS_MS } from './late.ts';
import { otherOpenings, type Openings } from './other-openings.ts';
import { withPublicAccess } from './public-access.ts';
import { portablePolicy } from '../../s3-documents/policy.ts';
import { bucketExists } from '../s3/buckets.ts';

/**
 * A setting that the server may lack. Some servers take a DELETE that they do not know for one of the whole bucket, so
 * each write follows a read that the server understood. A gateway sends an empty 404 too, so `saysNoneWith404` is only
 * for a setting that can hide no access.
 */
function guard<T>(
  client: ApiClient,
  title: string,
  access: SettingAccess<T>,
  saysNoneWith404 = false,
): SettingAccess<T> {
  const read = (bucket: string): Promise<T | undefined> =>
    access.read(bucket).catch(async (error: unknown) => {
      const { emptyBody, httpStatus = 0 } = asFailure(error).details;
      // Some say "none" with no code. It counts only if the server itself answers a second question.
      const saysNone = emptyBody && (httpStatus === 204 || (httpStatus === 404 && saysNoneWith404));
      if (saysNone && (await bucketExists(client, bucket))) return undefined;
      throw error;
    });
  return {
    ...access,
    read: (bucket) => unlessLacking(read(bucket)),
    async write(bucket, value, seen) {
      try {
        const before = await read(bucket);
        if (equal(before, value)) return;
        await access.write(bucket, value, seen);
        // Whether all of it was kept is for the caller's own read to say.
        await comesToHold(async () => !equal(await read(bucket), before), SETTING_SHOWS_MS);
      } catch (error) {
        const failure = asFailure(error);
        if (!isLacking(failure)) throw error;
        const message = `the server does not implement ${title}, or not all that is asked: remove it, or use another store`;
        throw permanent('Unsupported', message).with({ httpStatus: failure.details.httpStatus ?? 501 });
      }
    },
  };
}

/** Some servers take only the short way to name anyone. */
function withShortPrincipals(policy: JsonObject): JsonObject {
  const portable = portablePolicy(policy);
  const Statement = elements(portable, 'Statement').map((statement) =>
    equal(statement.Principal, { AWS: ['*'] }) ? { ...statement, Principal: '*' } : statement,
  );
  return { ...portable, Statement };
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

/** A write replaces the whole rule, so what has no field is sent again: a bucket key, and the types that are blocked. */
async function writeEncryptionAlone(client: ApiClient, bucket: string, value: Encryption | undefined): Promise<void> {
  const { ApplyServerSideEncryptionByDefault: _replaced, ...others } = await readEncryptionRule(client, bucket);
  // A DELETE would undo the block too. A server that has one encrypts every bucket.
  const least: Encryption | undefined = others.BlockedEncryptionTypes ? { type: 'SSE-S3' } : undefined;
  await writeEncryption(client, bucket, value ?? least, others);
}

/** Some servers encrypt every bucket, and go back to SSE-S3 when the setting is taken off. */
function withFloor(encryption: SettingAccess<Encryption>): SettingAccess<Encryption> {
  let floor: Encryption | undefined;
  return {
    ...encryption,
    withoutDefaults: (shown, declared) => (declared === undefined && equal(shown, floor) ? undefined : shown),
    async write(bucket, value, seen) {
      await encryption.write(bucket, value, seen);
      const left = value ? undefined : await encryption.read(bucket);
      if (left?.type === 'SSE-S3') floor = left;
    },
  };
}

export function plainSettings(client: ApiClient, buckets: Openings): SettingsApi {
  const { policy, versioning, retention, encryption, tags, lifecycle } = s3Settings(client);
  const guarded = <T>(title: string, access: SettingAccess<T>): SettingAccess<T> => guard(client, title, access);
  const writePolicy = async (bucket: string, value: JsonObject | undefined): Promise<void> =>
    void (await client.send(writeSubresource(bucket, 'policy', value && JSON.stringify(withShortPrincipals(value)))));
  return {
    policy: {
      ...withPublicAccess(client, guarded('bucket policies', { ...policy, write: writePolicy })),
      ...otherOpenings(buckets),
    },
    versioning: guarded('versioning', versioning),
    retention: guarded('object lock', retention),
    encryption: withFloor(
      guarded('default encryption', {
        ...encryption,
        write: (bucket, value) => writeEncryptionAlone(client, bucket, value),
      }),
    ),
    tags: guarded('bucket tags', tags),
    lifecycle: guard(client, 'lifecycle rules', lifecycle, true),
    cors: guard(client, 'CORS rules', cors(client), true),
    website: guarded('websites', website(client)),
  };
}
