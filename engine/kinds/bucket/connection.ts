import equal from 'fast-deep-equal';
import type { BucketStatus } from '../../../schemas/bucket.ts';
import type { Backend, Keys } from '../../../backends/backend.ts';
import { permanent, type Failure } from '../../../failures/failure.ts';
import type { Action, Context } from '../../reconciler.ts';
import type { DesiredBucket } from './desired.ts';

/** The entry in `status.managed` that says a key may exist. */
export const CONNECTION = 'connection';

export type ConnectionState =
  | { is: 'unmanaged' | 'as wanted' | 'without a working key' | 'issued but unwanted' }
  | { is: "someone else's"; hasEarlierKey: boolean }
  | { is: 'out of date'; keys: Keys };

function secretData({ endpoint, region }: Backend, bucket: string, keys: Keys): Record<string, string> {
  return {
    AWS_ACCESS_KEY_ID: keys.accessKey,
    AWS_SECRET_ACCESS_KEY: keys.secretKey,
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: region,
    BUCKET_NAME: bucket,
  };
}

export async function observeConnection(
  desired: DesiredBucket,
  status: BucketStatus,
  bucket: string | undefined,
  context: Context,
): Promise<ConnectionState> {
  const { backend, connectionSecrets, inputs } = context;
  if (!connectionSecrets || desired.frozen?.revokeKey === false) return { is: 'unmanaged' };
  // A bucket that this resource did not create may have a key from an earlier owner.
  const isInherited = !status.owned;
  if (desired.connectionSecret === undefined) {
    if (!status.managed?.includes(CONNECTION) && !isInherited) return { is: 'unmanaged' };
    return { is: bucket && (await backend.bucketKeys.anyIssued(bucket)) ? 'issued but unwanted' : 'as wanted' };
  }
  const secret = await connectionSecrets.read(desired.connectionSecret);
  if (secret?.owner === 'other') {
    return {
      is: "someone else's",
      hasEarlierKey:
        bucket !== undefined && status.connectionSecret === undefined && (await backend.bucketKeys.anyIssued(bucket)),
    };
  }
  const keys = { accessKey: secret?.data.AWS_ACCESS_KEY_ID ?? '', secretKey: secret?.data.AWS_SECRET_ACCESS_KEY ?? '' };
  inputs.secrets.push(keys.secretKey);
  if (!bucket || secret?.owner !== 'us' || !keys.secretKey || !(await backend.bucketKeys.isCurrent(bucket, keys)))
    return { is: 'without a working key' };
  return equal(secret.data, secretData(backend, bucket, keys)) ? { is: 'as wanted' } : { is: 'out of date', keys };
}

export interface ConnectionPlan {
  actions: Action<BucketStatus>[];
  intent?: Partial<BucketStatus>;
  facts?: Partial<BucketStatus>;
  obstacle?: Failure;
  /** What `status.managed` should say, once there is nothing to do. */
  settled?: string[];
}

export function planConnection(
  { connectionSecret: name }: DesiredBucket,
  bucket: string,
  state: ConnectionState,
  status: BucketStatus,
): ConnectionPlan {
  if (state.is === 'unmanaged') return { actions: [] };
  const revoke: Action<BucketStatus> = {
    verb: 'delete',
    field: 'connection key',
    manages: [CONNECTION],
    compound: true,
    run: ({ backend }) => backend.bucketKeys.revoke(bucket),
  };
  if (state.is === "someone else's") {
    const message = `Secret ${name} exists and was not written for this Bucket: choose another name`;
    return {
      actions: state.hasEarlierKey ? [revoke] : [],
      obstacle: permanent('SecretConflict', message, ['spec', 'connectionSecret']),
    };
  }
  const actions = state.is === 'issued but unwanted' ? [revoke] : [];
  const old = status.connectionSecret;
  if (old !== undefined && old !== name) {
    const run = async ({ connectionSecrets }: Context): Promise<void> => connectionSecrets?.remove(old);
    return {
      actions: [...actions, { verb: 'delete', field: `Secret ${old}`, record: { connectionSecret: undefined }, run }],
    };
  }
  if (name === undefined) return { actions, settled: actions.length > 0 ? undefined : [] };
  if (state.is === 'as wanted') return { actions, facts: { connectionSecret: name }, settled: [CONNECTION] };

  const write: Action<BucketStatus> = {
    verb: state.is === 'out of date' ? 'update' : 'create',
    field: `Secret ${name}`,
    manages: [CONNECTION],
    compound: true,
    async run({ backend, connectionSecrets, inputs }) {
      const keys = state.is === 'out of date' ? state.keys : await backend.bucketKeys.issue(bucket);
      inputs.secrets.push(keys.secretKey);
      await connectionSecrets?.write(name, secretData(backend, bucket, keys));
    },
  };
  return { actions: [write], intent: { connectionSecret: name } };
}
