import { asFailure, transient } from '../../failures/failure.ts';
import { element, textOf } from '../../s3-documents/xml.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import type { Keys } from '../contract/backend.ts';
import type { Replica } from '../contract/replication.ts';
import { isTimeout } from '../../failures/classify.ts';
import type { AdminApi } from './client.ts';

/** The address and key behind the ARN that a replication rule names. */
export interface RemoteTarget {
  arn: string;
  endpoint: string;
  bucket: string;
  region?: string;
  accessKey: string;
  isDown: boolean;
  /** What it has that no field expresses, in words. */
  extras: string[];
}

const EXTRAS: Record<string, string> = {
  replicationSync: 'synchronous mode',
  bandwidthlimit: 'a bandwidth limit',
  bandwidth_limit: 'a bandwidth limit',
  disableProxy: 'disabled proxying',
  skipTlsVerify: 'no certificate check',
  caCertPem: 'a CA of its own',
};

function targetIn(entry: JsonObject): RemoteTarget {
  const origin = `${entry.secure ? 'https' : 'http'}://${textOf(entry, 'endpoint')}`;
  return {
    arn: textOf(entry, 'arn'),
    endpoint: URL.parse(origin)?.origin ?? origin,
    bucket: textOf(entry, 'targetbucket'),
    region: textOf(entry, 'region') || undefined,
    accessKey: textOf(element(entry, 'credentials'), 'accessKey'),
    // Until its first health check, a target is not online either.
    isDown: entry.isOnline === false && Number(entry.totalDowntime) > 0,
    extras: Object.entries(EXTRAS).flatMap(([field, words]) => (entry[field] ? words : [])),
  };
}

export async function listTargets(admin: AdminApi, bucket: string): Promise<RemoteTarget[]> {
  const query = { bucket, type: '' };
  const entries = await admin.getObjects('list replication targets', ['list-remote-targets'], { query });
  return entries.filter(({ type }) => type === 'replication').map(targetIn);
}

/**
 * Adds a target, or with `arn` changes only that target's key. The server first tries the key, and asks whether the
 * destination has versioning. Resolves to the ARN.
 */
export async function setTarget(
  admin: AdminApi,
  bucket: string,
  destination: Replica['destination'],
  keys: Keys,
  arn?: string,
): Promise<string> {
  const { host, protocol } = new URL(destination.endpoint);
  const target = {
    arn,
    type: 'replication',
    api: 's3v4',
    path: 'auto',
    sourcebucket: bucket,
    credentials: keys,
    endpoint: host,
    secure: protocol === 'https:',
    targetbucket: destination.bucket,
    region: destination.region,
  };
  const query = { bucket, ...(arn && { update: 'true', creds: 'true' }) };
  const options = { query, body: await admin.seal(JSON.stringify(target)), secrets: [keys.secretKey] };
  const call = admin.call('set replication target', 'PUT', ['set-remote-target'], options);
  try {
    return (await admin.client.json<string>(call, (value) => typeof value === 'string')) ?? '';
  } catch (error) {
    // The server answered a moment ago, so a timeout means that it is waiting for the destination.
    if (!isTimeout(asFailure(error))) throw error;
    throw transient('RemoteUnreachable', `the server got no answer in time from ${destination.endpoint}`);
  }
}

export function removeTarget(admin: AdminApi, bucket: string, { arn }: RemoteTarget): Promise<void> {
  return admin.send('remove replication target', 'DELETE', ['remove-remote-target'], { query: { bucket, arn } });
}
