// What one caller can do in one bucket.
import type { Capabilities } from '../backends/contract/capabilities.ts';
import type { BucketRight } from '../backends/contract/directory.ts';
import type { JsonObject } from '../schemas/values/json.ts';
import { ABILITIES, reachesAny, reachOf, withIndirectWay, type Reach } from './abilities.ts';
import type { OpenBucket } from './buckets.ts';
import { boundsOf, type Caller } from './callers.ts';
import { ALLOW_ALL, isDeny, judgeBy, least, most, type Decision, type Judge, type Statement } from './evaluate.ts';
import { statementsAbout } from './principals.ts';
import { canEscalate } from './sweeping-rights.ts';

type WithPolicy = { name: string; policy?: JsonObject };

export const judgeAnonymous = ({ name, policy }: WithPolicy): Judge => judgeBy([statementsAbout(policy, '')], name);

/** What a bucket's policy allows to an unsigned request. */
export const anonymousReach = (bucket: WithPolicy): Reach => reachOf(judgeAnonymous(bucket));

function doubtAbout({ policies, isInDisabledGroup }: Caller): string | undefined {
  if (policies === 'unknown') return 'the server does not tell its policies';
  return isInDisabledGroup ? 'a disabled group may take all its rights away' : undefined;
}

/** The reach of a caller that has policies, and whether its own policies and the bucket's each give some of it. */
export function reachByPolicies(
  caller: Caller,
  bucket: OpenBucket,
  { bucketPoliciesBindKeys }: Capabilities,
): { reach: Reach; byOwnPolicies: boolean; byBucketPolicy: boolean } {
  const [bounds, doubt] = [boundsOf(caller), doubtAbout(caller)];
  const unlessDeniedBy = (statements: Statement[]): Judge =>
    judgeBy([[ALLOW_ALL, ...statements.filter(isDeny)]], bucket.name);
  const withinBounds = judgeBy(bounds, bucket.name);
  const own: Judge = (action) => least([withinBounds(action), doubt ? 'partly' : 'all']);

  const signsAs = caller.type === 'root' ? undefined : (caller.principal ?? caller.accessKey);
  const ofBucket = bucketPoliciesBindKeys ? statementsAbout(bucket.policy, signsAs) : [];
  const bucketAllows = judgeBy([ofBucket], bucket.name);
  const [leftByBucket, leftByOwn] = [unlessDeniedBy(ofBucket), unlessDeniedBy(bounds.flat())];
  // What a bucket's policy allows holds against the key's own denial, except for some deletes.
  const byBucket: Judge = (action) => {
    const mayBeStopped = action.includes('Delete') && leftByOwn(action) !== 'all';
    return least([bucketAllows(action), mayBeStopped ? 'partly' : 'all']);
  };

  let reach = reachOf((action) => least([leftByBucket(action), most([own(action), byBucket(action)])]));
  const escalates = canEscalate(bounds);
  if (escalates) reach = withIndirectWay(reach, ABILITIES, 'has admin rights that can give it more');
  if (doubt) reach.limits = [doubt];
  return { reach, byOwnPolicies: escalates || reachesAny(reachOf(own)), byBucketPolicy: reachesAny(reachOf(byBucket)) };
}

/** The reach of a key on a server that has no policies. */
export function reachByRight({ read, write, owner }: BucketRight): Reach {
  const decision = (has: boolean): Decision => (has ? 'all' : 'none');
  const reach = { read: decision(read), write: decision(write), delete: decision(write), limits: [] };
  return owner ? withIndirectWay(reach, ['read', 'delete'], 'as owner, can set a website and lifecycle rules') : reach;
}
