import { createHash } from 'node:crypto';
import { unexpectedReply } from '../../failures/classify.ts';
import { element, textOf } from '../../s3-documents/xml.ts';
import type { Keys, TemporaryKeys } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';

const OPERATION = 'assume role';
/** Servers refuse a shorter session. */
const SHORTEST_SECONDS = 900;

export async function assumeRole(
  client: ApiClient,
  keys: Keys,
  seconds: number,
  policy?: string,
): Promise<TemporaryKeys & { expiresAt: Date }> {
  const body = new URLSearchParams({
    Action: 'AssumeRole',
    Version: '2011-06-15',
    DurationSeconds: String(Math.max(seconds, SHORTEST_SECONDS)),
    ...(policy && { Policy: policy }),
  }).toString();
  const headers = {
    'Content-Type': 'application/x-www-form-urlencoded',
    'X-Amz-Content-Sha256': createHash('sha256').update(body).digest('hex'),
  };
  const reply = await client.xml(
    { operation: OPERATION, method: 'POST', path: [], headers, body, service: 'sts', as: keys },
    'AssumeRoleResponse',
  );
  const credentials = element(element(reply, 'AssumeRoleResult'), 'Credentials');
  const [accessKey = '', secretKey = '', sessionToken = ''] = ['AccessKeyId', 'SecretAccessKey', 'SessionToken'].map(
    (name) => textOf(credentials, name),
  );
  const expiresAt = new Date(textOf(credentials, 'Expiration'));
  if (!accessKey || !secretKey || !sessionToken || Number.isNaN(expiresAt.getTime())) throw unexpectedReply(OPERATION);
  return { accessKey, secretKey, sessionToken, expiresAt };
}
