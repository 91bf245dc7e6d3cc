import { asFailure, transient } from '../../failures/failure.ts';
import { element, textOf } from '../../s3-documents/xml.ts';
import { isObject, type JsonObject } from '../../schemas/values/json.ts';
import type { Keys } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { Replica } from '../contract/replication.ts';
import { adminCall, type Dialect } from './dialect.ts';
import { isTimeout } from '../../failures/classify.ts';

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

export class RemoteTargets {
  readonly #client: ApiClient;
  readonly #dialect: Dialect;

  constructor(client: ApiClient, dialect: Dialect) {
    this.#client = client;
    this.#dialect = dialect;
  }

  async list(bucket: string): Promise<RemoteTarget[]> {
    const call = adminCall(this.#dialect, 'list replication targets', 'GET', ['list-remote-targets'], {
      bucket,
      type: '',
    });
    const isList = (value: unknown): boolean => value === null || (Array.isArray(value) && value.every(isObject));
    const entries = (await this.#client.json<JsonObject[] | null>(call, isList)) ?? [];
    return entries.filter(({ type }) => type === 'replication').map(targetIn);
  }

  /**
   * Adds a target, or with `arn` changes only that target's key. The server first tries the key, and asks whether the
   * destination has versioning. Resolves to the ARN.
   */
  async set(bucket: string, destination: Replica['destination'], keys: Keys, arn?: string): Promise<string> {
    const { host, protocol } = new URL(destination.endpoint);
    const target = {
      arn,
      type: 'replication',
      api: 's3v4',
      path: 'auto',
      sourcebucket: bucket,
      credentials: keys,
      ...{
        endpoint: host,
        secure: protocol === 'https:',
        targetbucket: destination.bucket,
        region: destination.region,
      },
    };
    const query = { bucket, ...(arn && { update: 'true', creds: 'true' }) };
    const call = {
      ...adminCall(this.#dialect, 'set replication target', 'PUT', ['set-remote-target'], query),
      body: await this.#dialect.seal(this.#client, JSON.stringify(target)),
      secrets: [keys.secretKey],
    };
    try {
      return (await this.#client.json<string>(call, (value) => typeof value === 'string')) ?? '';
    } catch (error) {
      // The server answered a moment ago, so a timeout means that it is waiting for the destination.
      if (!isTimeout(asFailure(error))) throw error;
      throw transient('RemoteUnreachable', `the server got no answer in time from ${destination.endpoint}`);
    }
  }

  async remove(bucket: string, { arn }: RemoteTarget): Promise<void> {
    await this.#client.send(
      adminCall(this.#dialect, 'remove replication target', 'DELETE', ['remove-remote-target'], { bucket, arn }),
    );
  }
}
