import type { UnzipFileInfo } from 'fflate';
import { asList, isObject, parseJson, type JsonObject } from '../../schemas/json.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { ExportedKey } from '../objects.ts';
import { adminCall, type Dialect } from './dialect.ts';
import { Failure, permanent } from '../../failures/failure.ts';
import { describeBytes, LIMITS } from '../../schemas/limits.ts';
import { decodeJson } from '../http/decoding.ts';

const FILES = ['iam-assets/users.json', 'iam-assets/svcaccts.json'];
/** What MinIO writes for "never" is in 1970. */
const NEVER_BEFORE = Date.UTC(1971, 0);

function keyIn({ secretKey, parent, sessionPolicy, expiration }: JsonObject): ExportedKey {
  const policy = typeof sessionPolicy === 'string' ? parseJson(sessionPolicy) : sessionPolicy;
  return {
    secretKey:
      typeof secretKey === 'string' && /[^*]/.test(secretKey) && !secretKey.includes('redacted')
        ? secretKey
        : undefined,
    parent: typeof parent === 'string' ? parent : undefined,
    policy: isObject(policy) && asList(policy.Statement).length > 0 ? policy : undefined,
    expires: typeof expiration === 'string' && Date.parse(expiration) > NEVER_BEFORE,
  };
}

function isWanted({ name, originalSize }: UnzipFileInfo): boolean {
  if (!FILES.includes(name)) return false;
  if (originalSize <= LIMITS.listReplyBytes) return true;
  throw permanent('LimitExceeded', `${name} is larger than the limit of ${describeBytes(LIMITS.listReplyBytes)}`);
}

async function entriesIn(archive: Buffer): Promise<[string, unknown][] | undefined> {
  const { unzipSync } = await import('fflate');
  try {
    const files = Object.values(unzipSync(archive, { filter: isWanted }));
    const lists = files.map((bytes) => decodeJson('export keys', Buffer.from(bytes)) ?? {});
    return lists.every(isObject) ? lists.flatMap((list) => Object.entries(list)) : undefined;
  } catch (error) {
    if (error instanceof Failure) throw error;
    return undefined;
  }
}

/** Users and service accounts, by access key, from the server's IAM export. */
export async function exportKeys(client: ApiClient, dialect: Dialect): Promise<Map<string, ExportedKey>> {
  const entries = await client.read(
    { ...adminCall(dialect, 'export keys', 'GET', ['export-iam']), isList: true },
    entriesIn,
  );
  return new Map(entries?.map(([accessKey, entry]) => [accessKey, isObject(entry) ? keyIn(entry) : {}]));
}
