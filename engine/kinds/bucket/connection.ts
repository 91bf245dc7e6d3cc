import { asFailure, Failure, together } from '../../../failures/failure.ts';
import type { BucketStatus } from '../../../schemas/kinds/bucket/bucket.ts';
import { CONNECTION } from '../../keys/actions.ts';
import type { DesiredKey } from '../../keys/desired.ts';
import { observeKeys, type ObservedKeys, type Search, grantsSeen, isForAnotherServer } from '../../keys/observe.ts';
import { planKeys } from '../../keys/plan.ts';
import type { KeyPlan } from '../../keys/upkeep.ts';
import type { Context } from '../../loop/reconciler.ts';
import type { DesiredBucket } from './desired.ts';
import type { Location } from './locate.ts';
import type { KeyGrant } from '../../../backends/contract/keyring.ts';
import { commonGrants } from '../../../backends/grant-sets.ts';
import { riskOfGrants, withProtections, type Protected } from '../../keys/protections.ts';
import { keyringOn, noKeys } from '../../keys/keyrings.ts';

// A connection Secret holds a key with one grant.

/** Undefined while it is not ours to look after. A Failure if it could not be read. */
export type ObservedConnection =
  ({ desired: DesiredKey; keys: ObservedKeys } & Pick<Protected, 'obstacle' | 'advisory'>) | Failure | undefined;

const GRANT = 'grant of connectionSecret';

const grantOn = ({ name, bucket }: Location): KeyGrant => ({ bucket: name, bucketId: bucket?.id, access: 'ReadWrite' });

function desiredKey({ connection }: DesiredBucket, { name, bucket }: Location, status: BucketStatus): DesiredKey {
  return {
    ...connection,
    owner: { bucket: name, bucketId: bucket?.id ?? status.bucketId },
    grants: [grantOn({ name, bucket })],
    bucketNames: { BUCKET_NAME: name },
    // Or an app would fill with plain objects a bucket that was to be encrypted.
    firstNeeds: ['encryption', GRANT],
  };
}

function searchFor(
  { permission, exact, only, connection }: DesiredBucket,
  { bucket }: Location,
  status: BucketStatus,
): Search {
  if (status.managed?.includes(CONNECTION) || (bucket && connection)) return 'thorough';
  // An earlier owner of the bucket, or of its name, may have left a key. What the permission forbids is never taken on trust.
  const mayHaveKey = bucket
    ? !status.owned || permission === 'none'
    : (exact || status.bucketName !== undefined) && !only;
  return mayHaveKey ? 'quick' : 'none';
}

export async function observeConnection(
  bucket: DesiredBucket,
  status: BucketStatus,
  location: Location,
  context: Context,
): Promise<ObservedConnection> {
  const isLookedAfter = bucket.connection ?? (status.managed?.includes(CONNECTION) || !context.mode.adopts);
  if (bucket.keepsKey || !isLookedAfter) return undefined;
  if (!context.backend.keyring)
    return bucket.connection || status.managed?.includes(CONNECTION) ? noKeys(['spec', 'connectionSecret']) : undefined;
  const desired = desiredKey(bucket, location, status);
  try {
    const keys = await observeKeys(desired, status, searchFor(bucket, location, status), context);
    // A key in the Secret is judged once the bucket is back.
    if (keys.current && !location.bucket) return undefined;
    const { grant, obstacle, advisory, isInDoubt } = await withProtections(
      grantOn(location),
      bucket.connection?.protections ?? {},
      context,
    );
    const [had, given] = [grantsSeen(keys), grant ? [grant] : []];
    const grants = isInDoubt ? commonGrants(had ?? [], given) : given;
    const risks = [await riskOfGrants(had, grants, context.backend), advisory?.message];
    const risk = risks.filter(Boolean).join('; ') || undefined;
    return {
      desired: {
        ...desired,
        grants,
        risk,
        waitsAlways: isForAnotherServer(keys, context),
        growsByItself: grant?.lock?.until !== undefined,
      },
      keys,
      obstacle: obstacle?.with({ field: GRANT, path: ['spec', 'connectionSecret'] }),
      advisory,
    };
  } catch (error) {
    return asFailure(error).with({ field: 'connectionSecret' });
  }
}

/** Taking the bucket would revoke that key, which another cluster without a cluster id may be using. */
export async function hasStrangersKey(
  observed: ObservedConnection,
  bucket: string,
  context: Context,
): Promise<boolean> {
  if (!observed || observed instanceof Failure || observed.keys.current) return false;
  const { others, unlisted } = observed.keys;
  if (unlisted) throw unlisted;
  // The list of users may be older than the key, while its policy is read afresh.
  const works =
    others.length > 0
      ? others.some(({ found }) => found.enabled && found.grants?.length !== 0)
      : ((await keyringOn(context.backend, observed.desired.owner).sharedPolicy?.exist()) ?? false);
  return works && !(await context.had?.({ bucket, part: CONNECTION }));
}

export function planConnection(observed: ObservedConnection, status: BucketStatus): KeyPlan {
  if (!observed || observed instanceof Failure) return { actions: [], obstacle: observed };
  const plan = planKeys(observed.desired, observed.keys, status);
  // Whether the bucket is ours is not for its key to say.
  const actions = plan.actions.map(({ intent: { owned: _owned, ...intent } = {}, ...action }) => ({
    ...action,
    intent,
  }));
  return {
    ...plan,
    actions,
    obstacle: together([plan.obstacle, observed.obstacle]),
    advisory: plan.advisory ?? observed.advisory,
  };
}
