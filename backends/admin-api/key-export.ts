import { asList, isObject, parseJson, type JsonObject } from '../../schemas/json.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { ExportedKey } from '../objects.ts';
import { adminCall, type Dialect } from './dialect.ts';
import { permanent } from '../../failures/failure.ts';
import { describeBytes, LIMITS } from '../../schemas/limits.ts';
import { decodeJson } from '../http/decoding.ts';

const FILES = ['iam-assets/users.json', 'iam-assets/svcaccts.json'];
/** What MinIO writes for "never" is in 1970. */
const NEVER_BEFORE = Date.UTC(1971, 0);

function keyIn({ secretKey, sessionPolicy, expiration }: JsonObject): ExportedKey {
  const policy = typeof sessionPolicy === 'string' ? parseJson(sessionPolicy) : sessionPolicy;
  return {
    secretKey:
      typeof secretKey === 'string' && /[^*]/.test(secretKey) && !secretKey.includes('redacted')
        ? secretKey
        : undefined,
    policy: isObject(policy) && asList(policy.Statement).length > 0 ? policy : undefined,
    expires: typeof expiration === 'string' && Date.parse(expiration) > NEVER_BEFORE,
  };
}

/** Users and service accounts, by access key, from the server's IAM export. */
export async function exportKeys(client: ApiClient, dialect: Dialect): Promise<Map<string, ExportedKey>> {
  const { unzipSync } = await import('fflate');
  const reply = await client.send({ ...adminCall(dialect, 'export keys', 'GET', ['export-iam']), isList: true });
  const filter = ({ name, originalSize }: { name: string; originalSize: number }): boolean => {
    if (originalSize <= LIMITS.listReplyBytes || !FILES.includes(name)) return FILES.includes(name);
    throw permanent('LimitExceeded', `${name} is larger than the limit of ${describeBytes(LIMITS.listReplyBytes)}`);
  };
  const entries = Object.values(reply ? unzipSync(reply.body, { filter }) : {}).flatMap((bytes) =>
    Object.entries((decodeJson('export keys', Buffer.from(bytes)) ?? {}) as Record<string, JsonObject>),
  );
  return new Map(entries.map(([accessKey, entry]) => [accessKey, keyIn(entry)]));
}
