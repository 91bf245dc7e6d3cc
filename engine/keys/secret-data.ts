import { createHash } from 'node:crypto';
import { credentialsPathOf, roleArnOf, TOKEN_FILE } from '../../schemas/keys/sts.ts';
import type { Keys } from '../../backends/contract/backend.ts';
import { forPlatformTeam, permanent, type Failure } from '../../failures/failure.ts';
import { defined } from '../../schemas/values/json.ts';
import { namesIn, substitute, SECRET_ENTRIES, STS_ENTRIES } from '../../schemas/keys/secret-template.ts';
import type { DesiredKey, Exchange } from './desired.ts';
import type { ObservedKeys } from './observe.ts';

type Server = ObservedKeys['server'];

/** The certificates alone: the store's Secret may hold a private key beside them. */
export const certificatesIn = (pem: string | undefined): string | undefined =>
  pem
    ?.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g)
    ?.join('\n')
    .concat('\n');

/**
 * A stored format: the account in a role's ARN. It tells pods that still have an earlier endpoint from those that have this
 * one.
 */
export function accountOf({ endpoint }: Server): string {
  const number = createHash('sha256').update(endpoint).digest().readUIntBE(0, 6);
  return String(number % 1e12).padStart(12, '0');
}

/**
 * minio-go never reads AWS_ENDPOINT_URL_STS, and would send the token to AWS. It looks for a key in this variable first,
 * and stops at half of one, which the AWS SDKs pass over.
 */
const MINIO_GO_STOP: Record<string, string> = {
  AWS_SECRET_KEY: 'none: for minio-go, set tokenExchange on the AccessKey',
};

function entriesFor(way: Keys | Exchange, server: Server): Record<string, string> {
  if (!('sts' in way)) return { AWS_ACCESS_KEY_ID: way.accessKey, AWS_SECRET_ACCESS_KEY: way.secretKey };
  const role = { ...way, account: accountOf(server) };
  if (way.tokenExchange === 'ContainerCredentials') {
    return {
      AWS_ROLE_ARN: roleArnOf(role),
      AWS_CONTAINER_CREDENTIALS_FULL_URI: way.sts.endpoint.replace(/\/$/, '') + credentialsPathOf(role),
      AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: TOKEN_FILE,
    };
  }
  return {
    ...MINIO_GO_STOP,
    AWS_ROLE_ARN: roleArnOf(role),
    AWS_WEB_IDENTITY_TOKEN_FILE: TOKEN_FILE,
    AWS_ENDPOINT_URL_STS: way.sts.endpoint,
  };
}

/** A template that names what the Secret lacks is left out, and not written with a gap. */
export function secretData(
  { secret, bucketNames }: DesiredKey,
  server: Server,
  way: Keys | Exchange,
): Record<string, string> {
  const { hostname, port, protocol } = new URL(server.endpoint);
  const values = defined({
    ...entriesFor(way, server),
    AWS_ENDPOINT_URL: server.endpoint,
    AWS_REGION: server.region,
    AWS_DEFAULT_REGION: server.region,
    BUCKET_HOST: hostname,
    BUCKET_PORT: port || (protocol === 'https:' ? '443' : '80'),
    // Otherwise rclone first tries to create the bucket. Keys may not do that, since they could then bring back a deleted
    // bucket.
    RCLONE_S3_NO_CHECK_BUCKET: 'true',
    PUBLIC_ENDPOINT_URL: server.publicEndpoint,
    'ca.crt': certificatesIn([server.ca, 'sts' in way ? way.sts.ca : ''].join('\n')),
    ...bucketNames,
  }) as Record<string, string>;
  const complete = Object.entries(secret?.template ?? {}).filter(([, text]) =>
    namesIn(text).every((name) => name in values),
  );
  return { ...values, ...Object.fromEntries(complete.map(([key, text]) => [key, substitute(text, values)])) };
}

const isOurEntry = (name: string, value: string): boolean =>
  [...SECRET_ENTRIES, ...Object.values(STS_ENTRIES).flat()].includes(name) ||
  MINIO_GO_STOP[name] === value ||
  /^BUCKET_NAME(_\w+)?$/.test(name);

/** Whether writing over a Secret would lose something that someone else put there. */
export function hasOtherEntries({ secret }: DesiredKey, { data }: { data: Record<string, string> }): boolean {
  return Object.entries(data).some(
    ([name, value]) => !isOurEntry(name, value) && !Object.hasOwn(secret?.template ?? {}, name),
  );
}

export function templateObstacle(
  { secret, exchange }: DesiredKey,
  { publicEndpoint, ca }: Server,
): Failure | undefined {
  const lacking = [
    ...(publicEndpoint ? [] : [['PUBLIC_ENDPOINT_URL', 'publicEndpoint']]),
    ...((ca ?? exchange?.sts.ca) ? [] : [['ca.crt', 'CA']]),
  ];
  for (const [key, text] of Object.entries(secret?.template ?? {})) {
    const [name, field] = lacking.find(([variable = '']) => namesIn(text).includes(variable)) ?? [];
    if (!name) continue;
    const message = `the store has no ${field}: remove \${${name}}, or ask the store's owner`;
    return forPlatformTeam(permanent('InvalidSpec', message, ['spec', secret?.field ?? '', 'template', key]));
  }
  return undefined;
}
