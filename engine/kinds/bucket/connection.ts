import equal from 'fast-deep-equal';
import type { BucketStatus } from '../../../schemas/bucket.ts';
import type { Backend, Keys } from '../../../backends/backend.ts';
import { asFailure, permanent, type Failure } from '../../../failures/failure.ts';
import type { Action, Context, Plan } from '../../reconciler.ts';
import type { DesiredBucket } from './desired.ts';
import type { Location } from './locate.ts';

/** The entry in `status.managed` that says a key may exist. */
export const CONNECTION = 'connection';

/** `issued`: the key that is on the server, in words, where it has to go. */
export type ConnectionState =
  | { is: 'unmanaged' | 'as wanted' }
  | { is: 'unwanted' | "someone else's" | 'without a working key'; issued: string | undefined }
  | { is: 'out of date' | 'misgranted'; keys: Keys }
  | { is: 'unknown'; failure: Failure };

function secretData({ endpoint, region }: Backend, bucket: string, keys: Keys): Record<string, string> {
  return {
    AWS_ACCESS_KEY_ID: keys.accessKey,
    AWS_SECRET_ACCESS_KEY: keys.secretKey,
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: region,
    BUCKET_NAME: bucket,
  };
}

async function connectionState(
  desired: DesiredBucket,
  status: BucketStatus,
  { name, bucket }: Location,
  context: Context,
): Promise<ConnectionState> {
  const { backend, connectionSecrets, inputs } = context;
  if (!connectionSecrets || desired.keepsKey) return { is: 'unmanaged' };
  const id = bucket?.id ?? status.bucketId ?? name;
  const isManaged = status.managed?.includes(CONNECTION) ?? false;
  // An earlier owner of the bucket, or of its name, may have left a key. What a grant forbids is never taken on trust.
  const mayHaveKey = isManaged || (bucket ? !status.owned || desired.grant === 'none' : desired.exact && !desired.only);
  const issued = async (): Promise<string | undefined> =>
    mayHaveKey ? backend.bucketKeys.issued(id, isManaged) : undefined;
  if (desired.connectionSecret === undefined) return { is: 'unwanted', issued: await issued() };

  const secret = await connectionSecrets.read(desired.connectionSecret);
  if (secret?.owner === 'other')
    return { is: "someone else's", issued: status.connectionSecret === undefined ? await issued() : undefined };
  const keys = { accessKey: secret?.data.AWS_ACCESS_KEY_ID ?? '', secretKey: secret?.data.AWS_SECRET_ACCESS_KEY ?? '' };
  inputs.secrets.push(keys.secretKey);
  const mayWork = secret?.owner === 'us' && keys.secretKey !== '';
  // The key is judged once the bucket is back.
  if (mayWork && !bucket) return { is: 'unmanaged' };
  const state = mayWork ? await backend.bucketKeys.stateOf(id, keys) : 'not working';
  if (state === 'not working') return { is: 'without a working key', issued: await issued() };
  if (state === 'misgranted') return { is: state, keys };
  return equal(secret?.data, secretData(backend, name, keys)) ? { is: 'as wanted' } : { is: 'out of date', keys };
}

export const observeConnection: typeof connectionState = (...args) =>
  connectionState(...args).catch((error: unknown) => ({
    is: 'unknown',
    failure: asFailure(error).with({ field: 'connectionSecret' }),
  }));

export function revocation(bucketId: string, issued: string): Action<BucketStatus> {
  return {
    verb: 'delete',
    field: 'connection key',
    revokes: issued,
    protects: true,
    compound: true,
    run: ({ backend }) => backend.bucketKeys.revoke(bucketId),
  };
}

export function secretRemoval(name: string): Action<BucketStatus> {
  return {
    verb: 'delete',
    field: `Secret ${name}`,
    protects: true,
    inCluster: true,
    run: async ({ connectionSecrets }) => connectionSecrets?.remove(name).then(() => ({ connectionSecret: undefined })),
  };
}

function secretWrite(name: string, bucket: string, state: ConnectionState): Action<BucketStatus> {
  const revokes = 'issued' in state ? state.issued : undefined;
  return {
    verb: 'keys' in state ? 'update' : 'create',
    field: `Secret ${name}`,
    revokes,
    protects: revokes !== undefined,
    inCluster: true,
    // The first key waits, or an app would fill with plain objects a bucket that was to be encrypted.
    needs: 'keys' in state || revokes ? [] : ['encryption'],
    manages: [CONNECTION],
    intent: { connectionSecret: name },
    compound: true,
    async run({ backend, connectionSecrets, inputs }) {
      const keys = 'keys' in state ? state.keys : await backend.bucketKeys.issue(bucket);
      inputs.secrets.push(keys.secretKey);
      await connectionSecrets?.write(name, secretData(backend, bucket, keys));
    },
  };
}

export interface ConnectionPlan extends Plan<BucketStatus> {
  /** Whether a key may exist, if that is known better than `status.managed` does. */
  isManaged?: boolean;
}

export function planConnection(
  { connectionSecret: name }: DesiredBucket,
  location: Location,
  state: ConnectionState,
  status: BucketStatus,
): ConnectionPlan {
  if (state.is === 'unmanaged') return { actions: [] };
  if (state.is === 'unknown') return { actions: [], obstacle: state.failure };
  const id = location.bucket?.id ?? status.bucketId ?? location.name;
  const revoke = 'issued' in state && state.issued ? [revocation(id, state.issued)] : [];
  // An earlier owner's key becomes our business together with the bucket, whatever fails before it is revoked.
  const isManaged = revoke.length > 0 || undefined;
  if (state.is === "someone else's") {
    const message = `Secret ${name} exists and was not written for this Bucket: choose another name`;
    return { actions: revoke, isManaged, obstacle: permanent('SecretConflict', message, ['spec', 'connectionSecret']) };
  }
  const old = status.connectionSecret;
  const removal = old !== undefined && old !== name ? [secretRemoval(old)] : [];
  if (name === undefined) return { actions: [...revoke, ...removal], isManaged: revoke.length > 0 };
  if (removal.length > 0) return { actions: removal, isManaged };
  if (state.is === 'as wanted') return { actions: [], facts: { connectionSecret: name }, isManaged: true };
  if (state.is !== 'misgranted') return { actions: [secretWrite(name, location.name, state)], isManaged };

  const run = ({ backend }: Context): Promise<void> => backend.bucketKeys.repair(id, state.keys);
  return {
    actions: [{ verb: 'update', field: 'grants of the connection key', protects: true, compound: true, run }],
    isManaged: true,
  };
}
