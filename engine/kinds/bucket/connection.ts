import { asFailure, Failure, together } from '../../../failures/failure.ts';
import type { BucketStatus } from '../../../schemas/kinds/bucket/bucket.ts';
import { CONNECTION } from '../../keys/actions.ts';
import type { DesiredKey } from '../../keys/desired.ts';
import { observeKeys, type ObservedKeys, grantsSeen, isForAnotherServer } from '../../keys/observe.ts';
import type { Search } from '../../keys/other-keys.ts';
import { planKeys } from '../../keys/plan.ts';
import type { KeyPlan } from '../../keys/upkeep.ts';
import type { Context } from '../../loop/context.ts';
import type { DesiredBucket } from './desired.ts';
import type { Location } from './locate.ts';
import type { KeyGrant } from '../../../backends/contract/keyring.ts';
import { commonGrants } from '../../../backends/grant-sets.ts';
import { riskOfGrants, withProtections, type Protected } from '../../keys/protections.ts';
import { keyringOn, noKeys } from '../../keys/keyrings.ts';
import { sentenceOf } from '../../../schemas/values/lists.ts';

// A connection Secret holds a key with one grant.

/** Undefined while it is not ours to look after. A Failure if it could not be read. */
export type ObservedConnection =
  ({ desired: DesiredKey; keys: ObservedKeys } & Pick<Protected, 'obstacle' | 'advisory'>) | Failure | undefined;

const GRANT = 'connectionGrant';

const grantOn = ({ name, bucket }: Location): KeyGrant => ({ bucket: name, bucketId: bucket?.id, access: 'ReadWrite' });

function desiredKey({ connection }: DesiredBucket, { name, bucket }: Location, status: BucketStatus): DesiredKey {
  return {
    ...connection,
    owner: { bucket: name, bucketId: bucket?.id ?? status.bucketId },
    grants: [grantOn({ name, bucket })],
    bucketNames: { BUCKET_NAME: name },
    // Otherwise an app could put unencrypted objects into a bucket that was to be encrypted.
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

async function observeKey(
  bucket: DesiredBucket,
  status: BucketStatus,
  location: Location,
  context: Context,
): Promise<ObservedConnection> {
  const desired = desiredKey(bucket, location, status);
  const keys = await observeKeys(desired, status, searchFor(bucket, location, status), context);
  // A key in the Secret is judged once the bucket is back.
  if (keys.current && !location.bucket) return undefined;
  const asked = bucket.connection?.protections ?? {};
  const { grant, obstacle, advisory, isInDoubt } = await withProtections(grantOn(location), asked, context);
  const [had, given] = [grantsSeen(keys), grant ? [grant] : []];
  const grants = isInDoubt ? commonGrants(had ?? [], given) : given;
  const risk = sentenceOf([await riskOfGrants(had, grants, context.backend), advisory?.message]);
  const waitsAlways = isForAnotherServer(keys, context);
  return {
    desired: { ...desired, grants, risk, waitsAlways, growsByItself: grant?.lock?.until !== undefined },
    keys,
    obstacle: obstacle?.with({ holdsUp: GRANT, path: ['spec', 'connectionSecret'] }),
    advisory,
  };
}

export async function observeConnection(
  bucket: DesiredBucket,
  status: BucketStatus,
  location: Location,
  context: Context,
): Promise<ObservedConnection> {
  const mayHaveKey = bucket.connection !== undefined || status.managed?.includes(CONNECTION) === true;
  // A bucket that is adopted keeps whatever key it has.
  if (bucket.keepsKey || (!mayHaveKey && context.mode.adopts)) return undefined;
  if (!context.backend.keyring) return mayHaveKey ? noKeys(['spec', 'connectionSecret']) : undefined;
  return observeKey(bucket, status, location, context).catch((error: unknown) =>
    asFailure(error).with({ holdsUp: 'connectionSecret' }),
  );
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
  return works && !(await context.ledger?.had({ bucket, part: CONNECTION }));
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
