import type { Backend } from '../../backends/contract/backend.ts';
import type { ForeignKey, KeyGrant } from '../../backends/contract/keyring.ts';
import type { ExportedKey } from '../../backends/contract/objects.ts';
import { boundsOf, type Caller, readEveryone } from '../../access/callers.ts';
import { ALLOW_ALL, judgeBy, statementsOf, type Bounds, type Judge } from '../../access/evaluate.ts';
import { allowsEveryS3Request, sweepingRightsOf, type SweepingRight } from '../../access/sweeping-rights.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import { asServerReads, type Capabilities } from '../../backends/contract/capabilities.ts';
import { isDistinguishedName } from '../../backends/ldap.ts';
import { SITE_REPLICATOR } from '../../backends/contract/replication.ts';

/** A key at the source. */
export interface Holder extends ExportedKey {
  accessKey: string;
  label: string;
  enabled: boolean;
  /** Of a service account. */
  parent?: string;
  isRoots?: boolean;
  /** It is in a disabled group, which takes all its rights away. */
  isCutOff?: boolean;
  bounds: Bounds;
  /** On a server that has no policies. */
  grants?: KeyGrant[];
  hasOtherRights?: boolean;
  /** Its policies are an IAM user's, and move only as grants. */
  isOfIam?: boolean;
  whyItStays?: string;
}

/** What a key's grants are worked out from, besides its policies. */
export interface Grounds {
  source: Capabilities;
  buckets: string[];
  /** The buckets that may hold old versions at the source. */
  versioned: string[];
  /** By bucket, the statements of its policy that deny. */
  denials: Map<string, JsonObject>;
}

export const EVERYTHING: JsonObject = {
  Statement: [{ Effect: 'Allow', Action: ['s3:*'], Resource: ['arn:aws:s3:::*'] }],
};

const LEVELS = ['Read', 'Write'] as const;
type Level = (typeof LEVELS)[number];

/** A grant to read also lists, and one to write also deletes. */
const ACTIONS = { Read: ['s3:GetObject', 's3:ListBucket'], Write: ['s3:PutObject', 's3:DeleteObject'] };
/** A grant includes these too. A key need not have had them, but a key that was denied one does not get the grant. */
const INCLUDED = {
  Read: ['s3:ListBucketMultipartUploads', 's3:ListMultipartUploadParts'],
  Write: ['s3:DeleteObjectVersion', 's3:AbortMultipartUpload', 's3:PutLifecycleConfiguration'],
};

/** What a grant also gives on a bucket that keeps versions. */
const ON_VERSIONS = { Read: ['s3:GetObjectVersion', 's3:ListBucketVersions'], Write: ['s3:DeleteObjectVersion'] };

const isReserved = (name = ''): boolean => name.startsWith(RESERVED_NAME_PREFIX);

/** `owner` is the key's user, or the key itself if it has none. */
function whyItStays(accessKey: string, owner: string, isListed: boolean): string | undefined {
  if (accessKey === SITE_REPLICATOR) return 'site replication uses it';
  if (isDistinguishedName(owner)) return `it belongs to ${owner}, who is in LDAP`;
  if (isListed) return undefined;
  return `it belongs to ${isReserved(owner) ? 'a key that Tenantry generated' : 'someone who signs in through OpenID, or to an earlier root'}`;
}

/** The users, and after them the service accounts of root and of each user. */
async function usersAndAccountsOn(source: Backend, exported: Map<string, ExportedKey>): Promise<Holder[]> {
  const [root, { callers }] = await Promise.all([source.rootAccessKey(), readEveryone(source, 'Deny')]);
  const users = callers.filter(({ type }) => type === 'user' || type === 'LDAP user');
  const owners = [root, ...users.map(({ accessKey }) => accessKey).filter((name) => !isReserved(name))];
  const places = new Map<string | undefined, number>(owners.map((name, index) => [name, index]));
  const placeOf = ({ parent }: Caller): number => places.get(parent) ?? owners.length;
  const accounts = callers.filter(({ type }) => type === 'service account').sort((a, b) => placeOf(a) - placeOf(b));
  return [...users, ...accounts].map((caller) => {
    const { accessKey, label, parent, enabled, isInDisabledGroup } = caller;
    const key = { ...exported.get(accessKey), accessKey, label, parent, enabled, isRoots: parent === root };
    const inherited = isInDisabledGroup ? [] : caller.policies;
    // A policy of its own that the export did not give allows nothing that can be known.
    const policy = key.policy ? asServerReads(key.policy, source.capabilities, 'Deny') : caller.policy && {};
    return {
      ...key,
      isCutOff: isInDisabledGroup && !parent,
      bounds: boundsOf({
        ...caller,
        policy,
        policies: key.isRoots ? [{ name: 'root', document: EVERYTHING }] : inherited,
      }),
      whyItStays: whyItStays(accessKey, parent ?? accessKey, !parent || places.has(parent)),
    };
  });
}

/** On a server without users, a key has grants, or the policies of its IAM user. */
function asHolder({ accessKey, label, enabled, grants, hasOtherRights, policies }: ForeignKey): Holder {
  const key = { accessKey, label, enabled, bounds: [] };
  if (policies === 'unknown') return { ...key, whyItStays: 'the source does not tell all its rights' };
  return policies
    ? { ...key, bounds: [policies.flatMap(statementsOf)], isOfIam: true }
    : { ...key, grants, hasOtherRights };
}

/** Every key of the source. Those that Tenantry generated are only counted. */
export async function holdersOn(
  source: Backend,
  exported: Map<string, ExportedKey>,
): Promise<{ holders: Holder[]; generated: number }> {
  const listed = source.identities
    ? await usersAndAccountsOn(source, exported)
    : ((await source.foreignKeys?.()) ?? []).map((key) => ({ ...exported.get(key.accessKey), ...asHolder(key) }));
  const holders = listed.filter(({ accessKey }) => !isReserved(accessKey));
  const known = new Set(listed.map(({ accessKey }) => accessKey));
  const unlisted = [...exported].filter(([accessKey]) => !known.has(accessKey));
  for (const [accessKey, { parent, ...key }] of unlisted) {
    if (!(parent ?? isDistinguishedName(accessKey)) || isReserved(accessKey)) continue;
    const why = whyItStays(accessKey, parent ?? accessKey, false);
    holders.push({ ...key, accessKey, label: accessKey, parent, enabled: true, bounds: [], whyItStays: why });
  }
  return { holders, generated: listed.length + unlisted.length - holders.length };
}

/** Whether its user allows every S3 request, so that a policy of its own is all that bounds it. */
export function isBoundByItself({ bounds: [inherited = []], policy }: Holder): boolean {
  return allowsEveryS3Request(inherited) && !sweepingRightsOf(statementsOf(policy)).includes('admin rights');
}

/** The levels of a grant that are no wider than the key's rights on `bucket`, and in words what the key then loses. */
function levelsOn(
  bucket: string,
  { bounds }: Holder,
  grounds: Grounds,
  destination: Capabilities,
): { levels: Level[]; lost?: string } {
  const denials = statementsOf(grounds.denials.get(bucket));
  const may = judgeBy(
    bounds.map((statements) => [...statements, ...denials]),
    bucket,
  );
  const isUndenied = judgeBy([[ALLOW_ALL, ...bounds.flat(), ...denials]], bucket);
  const all = (judge: Judge, actions: string[]): boolean => actions.every((action) => judge(action) === 'all');
  const hasVersions = grounds.versioned.includes(bucket) && !grounds.source.rightsCoverVersions;
  // A destination without versions has none to read, but a delete there destroys what it would only have hidden.
  const gainsVersions = (level: Level): boolean =>
    hasVersions && (level === 'Write' || destination.supports.includes('versioning')) && !all(may, ON_VERSIONS[level]);
  const whole = LEVELS.filter((level) => all(may, ACTIONS[level]) && all(isUndenied, INCLUDED[level]));
  const levels = whole.filter((level) => !gainsVersions(level));
  const missed = LEVELS.filter((level) => !levels.includes(level))
    .flatMap((level) => ACTIONS[level])
    .filter((action) => may(action) !== 'none');
  if (levels.join() === 'Write' && !destination.writeDeletes) missed.push('s3:DeleteObject');
  const gained = whole.filter(gainsVersions).flatMap((level) => ON_VERSIONS[level]);
  const why = gained.length > 0 ? `, since a grant would add ${gained.join(', ')}` : '';
  return { levels, lost: missed.length > 0 ? `${missed.join(', ')} on ${bucket}${why}` : undefined };
}

/** Never wider than the key's rights. `lost` is in words, for what it could do and now cannot. */
export function grantsFor(
  holder: Holder,
  grounds: Grounds,
  destination: Capabilities,
): { grants: KeyGrant[]; lost: string[] } {
  const { buckets } = grounds;
  if (holder.grants) {
    const grants = holder.grants
      .filter(({ bucket }) => buckets.includes(bucket))
      .map(({ bucket, access }) => ({ bucket, access }));
    return { grants, lost: holder.hasOtherRights ? ['owning or creating buckets'] : [] };
  }
  const [grants, lost]: [KeyGrant[], string[]] = [[], []];
  for (const bucket of buckets) {
    const { levels, lost: onBucket } = levelsOn(bucket, holder, grounds, destination);
    if (levels[0]) grants.push({ bucket, access: levels.length > 1 ? 'ReadWrite' : levels[0] });
    if (onBucket) lost.push(onBucket);
  }
  const has = (right: SweepingRight): boolean =>
    holder.bounds.every((statements) => sweepingRightsOf(statements).includes(right));
  if (has('admin rights')) lost.push('admin rights');
  if (has('access to every bucket')) lost.push('access to buckets that are made later');
  return { grants, lost };
}
