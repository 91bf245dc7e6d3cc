import { isDeepStrictEqual as equal } from 'node:util';
import { comesToHold } from '../../../concurrency/comes-to-hold.ts';
import { KeyedLock } from '../../../concurrency/keyed-lock.ts';
import { asFailure, permanent } from '../../../failures/failure.ts';
import { element } from '../../../s3-documents/xml.ts';
import type { Encryption } from '../../../schemas/kinds/bucket/bucket.ts';
import type { JsonObject } from '../../../schemas/values/json.ts';
import type { SettingAccess } from '../../contract/backend.ts';
import type { ApiClient } from '../../http/api-client.ts';
import { readEncryptionRule, s3Settings, writeEncryption } from '../../s3/settings/settings.ts';
import { unlessLacking } from '../errors.ts';
import { NOT_SHOWN_YET } from './late-writes.ts';
import { SETTING_SHOWS_MS } from '../late.ts';
import { withScratch, type BareServer } from '../scratch.ts';

/** What AWS calls the key that it uses when none is named. */
const SERVICES_OWN_KEY = 'alias/aws/s3';
const TWO_LAYERS = 'aws:kms:dsse';

const namedKeyOf = ({ kmsKeyId }: Encryption): string | undefined =>
  kmsKeyId === SERVICES_OWN_KEY ? undefined : kmsKeyId;

const hasTwoLayers = (rule: JsonObject): boolean =>
  element(rule, 'ApplyServerSideEncryptionByDefault').SSEAlgorithm === TWO_LAYERS;

/** A write replaces the whole rule, so what has no field is sent again: a second layer, a bucket key, blocked types. */
async function writeKeepingTheRest(client: ApiClient, bucket: string, value: Encryption | undefined): Promise<void> {
  const rule = await readEncryptionRule(client, bucket);
  const { ApplyServerSideEncryptionByDefault: _replaced, ...others } = rule;
  // A DELETE would also undo the blocked types. A server that has those encrypts every bucket.
  const least: Encryption | undefined = others.BlockedEncryptionTypes ? { type: 'SSE-S3' } : undefined;
  const wanted = value ? { ...value, kmsKeyId: namedKeyOf(value) } : least;
  await writeEncryption(client, bucket, wanted, others, hasTwoLayers(rule) ? TWO_LAYERS : undefined);
}

/** Some servers take a default that they cannot do, and then fail every upload. An upload before it is set rules out other causes. */
async function tryEncrypting({ client, account }: BareServer, bucket: string, encryption: Encryption): Promise<void> {
  const upload = (): Promise<unknown> =>
    client.send({ operation: 'try an upload', method: 'PUT', path: [bucket, 'object'], body: 'trial' });
  await account.create({ name: bucket });
  await upload();
  const before = await readEncryptionRule(client, bucket);
  await writeKeepingTheRest(client, bucket, encryption);
  const shows = async (): Promise<boolean> => !equal(await readEncryptionRule(client, bucket), before);
  // A server that encrypts every bucket shows no change for SSE-S3.
  if (encryption.type === 'SSE-KMS' || !before.ApplyServerSideEncryptionByDefault)
    await comesToHold(shows, SETTING_SHOWS_MS);
  try {
    await upload();
  } catch (error) {
    const { reason, message, details } = asFailure(error);
    if (details.code === undefined || details.code === 'SlowDown' || reason === 'Progressing') throw error;
    throw permanent(
      'NoKms',
      `in a trial, the server could not encrypt an upload so: give it a KMS with that key, let the key in credsSecret use it, or remove encryption (${message})`,
    );
  }
}

export function plainEncryption(server: BareServer): SettingAccess<Encryption> {
  const { client } = server;
  const proved = new Set<string>();
  const trials = new KeyedLock();
  const prove = (encryption: Encryption): Promise<void> => {
    const what = `${encryption.type} ${encryption.kmsKeyId}`;
    return trials.hold(what, async () => {
      if (!proved.has(what)) await withScratch(server, ({ own }) => tryEncrypting(server, own, encryption));
      proved.add(what);
    });
  };
  return {
    async read(bucket) {
      const found = await s3Settings(client).encryption.read(bucket);
      return found?.kmsKeyId === '' ? { ...found, kmsKeyId: SERVICES_OWN_KEY } : found;
    },
    async extrasOf(bucket, found) {
      const rule = found?.type === 'SSE-KMS' ? await unlessLacking(readEncryptionRule(client, bucket)) : undefined;
      return rule && hasTwoLayers(rule) ? ['the second layer of its encryption (DSSE-KMS)'] : [];
    },
    async write(bucket, encryption) {
      if (encryption) await prove(encryption);
      await writeKeepingTheRest(client, bucket, encryption);
    },
  };
}

/** Some servers encrypt every bucket, and go back to SSE-S3 when the setting is taken off. */
export function allowingForcedEncryption(encryption: SettingAccess<Encryption>): SettingAccess<Encryption> {
  /** What the server has been seen to leave on a bucket whose encryption was taken off. */
  let forced: Encryption | undefined;
  return {
    ...encryption,
    withoutDefaults: (shown, declared) => (declared === undefined && equal(shown, forced) ? undefined : shown),
    async write(bucket, value, seen) {
      await encryption.write(bucket, value, seen).catch((error: unknown) => {
        // On such a server, taking SSE-S3 off never shows.
        if (value || seen?.type !== 'SSE-S3' || asFailure(error).details.code !== NOT_SHOWN_YET) throw error;
      });
      const left = value ? undefined : await encryption.read(bucket);
      if (left?.type === 'SSE-S3') forced = left;
    },
  };
}
