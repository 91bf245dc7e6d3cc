import type { KeyGrant } from '../../../backends/contract/keyring.ts';
import { together, transient, type Failure } from '../../../failures/failure.ts';
import { variablesOf, type Grant } from '../../../schemas/kinds/access-key/access-key.ts';
import { objectKey } from '../../../schemas/resource.ts';
import type { Context } from '../../loop/context.ts';
import type { Advisory } from '../../loop/action.ts';
import { withProtections, type Protected } from '../../keys/protections.ts';
import { withoutWritesTo } from '../../../backends/grant-sets.ts';
import { findBuckets, type Asker, type Resolution } from './buckets.ts';

export interface ResolvedGrants {
  grants: KeyGrant[];
  /** Grants that could not be confirmed. A key keeps what it has of them, and gains nothing. */
  inDoubt: KeyGrant[];
  bucketNames: Record<string, string>;
  /** The names of buckets that a Secret may keep, and not gain. */
  namesInDoubt: Record<string, string>;
  /** For each grant that is withheld, whole or in part. */
  obstacles: Failure[];
  advisory?: Advisory;
  /** A bucket was found by its mark, because its Bucket does not tell yet. */
  isByMark?: boolean;
  /** By the key of each other namespace's Bucket, its bucket's name. */
  sharedBuckets?: Record<string, string>;
}

/** What the first key waits for: a pod that starts with the first Secret never sees a name that is added later. */
export const BUCKETS = 'buckets';

/** A Bucket that is still being set up is waited for. */
function whilePending(obstacle: Failure): Failure {
  return obstacle.reason === 'NoVersioning' ? transient('WaitingForBucket', obstacle.message) : obstacle;
}

function mayDelete({ bucket, bucketRef }: Grant, written: Grant[]): boolean {
  const mayBeSame = (other: Grant): boolean =>
    bucketRef ? !other.bucketRef || other.bucketRef.name === bucketRef.name : !other.bucket || other.bucket === bucket;
  return written.some((other) => other.access === 'ReadWrite' && mayBeSame(other));
}

/** The grant for each of its buckets and levels, before any protection. */
function plainGrants({ prefix }: Grant, { targets = [], levels = [] }: Resolution): KeyGrant[] {
  return targets.flatMap((target) => levels.map((access) => ({ ...target, access, prefix })));
}

function obstacleTo({ obstacle }: Protected, isUnkept: boolean, { isPending }: Resolution): Failure | undefined {
  // A first key that could only read would be of no use to a backup.
  if (isUnkept && obstacle?.reason === 'RiskNotAccepted') return obstacle.with({ holdsUp: BUCKETS });
  return obstacle && isPending ? whilePending(obstacle) : obstacle;
}

/** Such a grant's bucket gets no variable, so that an app's Secret stays with a server on which the grant works. */
const isNotForThisServer = ({ grant, obstacle }: Protected): boolean =>
  !grant && (obstacle?.reason === 'Unsupported' || obstacle?.reason === 'RiskNotAccepted');

function sharedBucketOf(
  { bucketRef }: Grant,
  { targets = [] }: Resolution,
  asker: Asker,
): Record<string, string> | undefined {
  const { name = '', namespace = asker.namespace } = bucketRef ?? {};
  return namespace !== asker.namespace && targets[0] ? { [objectKey(namespace, name)]: targets[0].bucket } : undefined;
}

/** A grant that cannot be given holds back no other, except from writing where it was to keep versions. */
export async function resolveGrants(written: Grant[], asker: Asker, context: Context): Promise<ResolvedGrants> {
  const resolved: ResolvedGrants = { grants: [], inDoubt: [], bucketNames: {}, namesInDoubt: {}, obstacles: [] };
  const unkept: KeyGrant[] = [];
  for (const [index, grant] of written.entries()) {
    const found = await findBuckets(grant, asker, context);
    const { protections = grant } = found;
    const obstacles = [found.obstacle];
    const names = found.isLeftBehind ? resolved.namesInDoubt : resolved.bucketNames;
    for (const plain of plainGrants(grant, found)) {
      const given = await withProtections(plain, protections, context, mayDelete(grant, written));
      const isUnkept = protections.keepVersions === true && plain.access !== 'Read' && !given.grant?.keepVersions;
      if (isUnkept) unkept.push(plain);
      if (given.grant) resolved[(found.isInDoubt ?? given.isInDoubt) ? 'inDoubt' : 'grants'].push(given.grant);
      obstacles.push(obstacleTo(given, isUnkept, found));
      resolved.advisory ??= given.advisory;
      if (isNotForThisServer(given)) continue;
      for (const variable of variablesOf(grant, written)) names[variable] = plain.bucket;
    }
    const path = ['spec', 'grants', index];
    resolved.obstacles.push(...(together(obstacles)?.parts ?? []).map((part) => part.with({ path })));
    resolved.isByMark ??= found.isByMark;
    const shared = sharedBucketOf(grant, found, asker);
    if (shared) resolved.sharedBuckets = { ...resolved.sharedBuckets, ...shared };
  }
  const [grants, inDoubt] = [withoutWritesTo(resolved.grants, unkept), withoutWritesTo(resolved.inDoubt, unkept)];
  // While a keepVersions is in doubt, so is every right to write to the objects that it covers.
  const doubtful = inDoubt.filter(({ keepVersions }) => keepVersions);
  const sure = withoutWritesTo(grants, doubtful);
  return { ...resolved, grants: sure, inDoubt: [...inDoubt, ...grants.filter((grant) => !sure.includes(grant))] };
}
