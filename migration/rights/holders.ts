import type { Backend } from '../../backends/contract/backend.ts';
import type { KeyGrant } from '../../backends/contract/keyring.ts';
import type { ExportedKey } from '../../backends/contract/objects.ts';
import { evaluate, type Decision } from '../../access/evaluate.ts';
import { sweepingRightsIn } from '../../access/reach.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { asList, type JsonObject } from '../../schemas/values/json.ts';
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
  /** It may do what each of these sets of policies allows: its user's, and any of its own. */
  bounds: JsonObject[][];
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
  /** Of those, the ones that may hold old versions at the source. */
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
/** These come with a grant, and reach nothing that the others do not. A key that is denied one gets no such grant. */
const ALONG = {
  Read: ['s3:ListBucketMultipartUploads', 's3:ListMultipartUploadParts'],
  Write: ['s3:DeleteObjectVersion', 's3:AbortMultipartUpload', 's3:PutLifecycleConfiguration'],
};

/** What a grant also gives on a bucket that keeps versions. */
const ON_VERSIONS = { Read: ['s3:GetObjectVersion', 's3:ListBucketVersions'], Write: ['s3:DeleteObjectVersion'] };

const isReserved = (name = ''): boolean => name.startsWith(RESERVED_NAME_PREFIX);

/** `owner`: its user, or itself. */
function whyItStays(accessKey: string, owner: string, isListed: boolean): string | undefined {
  if (accessKey === SITE_REPLICATOR) return 'site replication uses it';
  if (isDistinguishedName(owner)) return `it belongs to ${owner}, who is in LDAP`;
  if (isListed) return undefined;
  return `it belongs to ${isReserved(owner) ? 'a key that Tenantry generated' : 'someone who signs in through OpenID, or to an earlier root'}`;
}

/** Every key of the source. Those that Tenantry generated are only counted. */
export async function holdersOn(
  source: Backend,
  exported: Map<string, ExportedKey>,
): Promise<{ holders: Holder[]; generated: number }> {
  const root = await source.rootAccessKey();
  const documents = (await source.identities?.listPolicies()) ?? new Map<string, JsonObject>();
  const asRead = (policy: JsonObject): JsonObject => asServerReads(policy, source.capabilities, 'Deny');
  const users = new Map<string, Holder>();
  for (const [accessKey, { enabled, policies, groups = [] }] of (await source.identities?.listUsers()) ?? []) {
    const names = [...policies];
    let isCutOff = false;
    for (const name of groups) {
      const group = await source.groups?.read(name);
      if (group?.enabled) names.push(...group.policies);
      isCutOff ||= group?.enabled === false;
    }
    const bounds = [
      (isCutOff ? [] : names)
        .map((name) => documents.get(name))
        .filter((policy) => policy !== undefined)
        .map(asRead),
    ];
    users.set(accessKey, { ...exported.get(accessKey), accessKey, label: accessKey, enabled, isCutOff, bounds });
  }
  const others = ((await source.foreignKeys?.()) ?? []).map(
    ({ accessKey, label, parent, enabled, grants, hasOtherRights, policies }): Holder => {
      const key = { ...exported.get(accessKey), accessKey, label, enabled, parent };
      if (policies === 'unknown') return { ...key, bounds: [], whyItStays: 'the source does not tell all its rights' };
      if (policies) return { ...key, bounds: [policies], isOfIam: true };
      if (!parent) return { ...key, bounds: [], grants, hasOtherRights };
      const inherited = parent === root ? [[EVERYTHING]] : (users.get(parent)?.bounds ?? [[]]);
      // A policy of its own that the export did not give allows nothing that can be known.
      const own = key.policy ? [[asRead(key.policy)]] : grants ? [[]] : [];
      return {
        ...key,
        isRoots: parent === root,
        bounds: [...inherited, ...own],
        enabled: enabled && (users.get(parent)?.enabled ?? true),
      };
    },
  );
  const listed = new Map([...users.values(), ...others].map((holder) => [holder.accessKey, holder]));
  const unlisted = [...exported].filter(([accessKey]) => !listed.has(accessKey));
  const strangers = unlisted
    .filter(([, { parent }]) => parent)
    .map(([accessKey, key]): Holder => ({ ...key, accessKey, label: accessKey, enabled: true, bounds: [] }));
  const holders = [...listed.values(), ...strangers]
    .filter(({ accessKey }) => !isReserved(accessKey))
    .map((holder) => {
      const { accessKey, parent = accessKey } = holder;
      return { ...holder, whyItStays: holder.whyItStays ?? whyItStays(accessKey, parent, listed.has(accessKey)) };
    });
  return { holders, generated: listed.size + unlisted.length - holders.length };
}

/** Whether its user allows every S3 request, so that a policy of its own is all that bounds it. */
export function isBoundByItself({ bounds: [inherited = []], policy }: Holder): boolean {
  const statements = inherited.flatMap(({ Statement }) => asList(Statement) as JsonObject[]);
  const allowsAll = (statement: JsonObject): boolean =>
    !statement.Condition &&
    ['every S3 action', 'access to every bucket'].every((right) =>
      sweepingRightsIn({ Statement: [statement] }).includes(right),
    ) &&
    !statement.NotAction &&
    !statement.NotResource;
  const isOnlyS3 = !sweepingRightsIn(policy).includes('admin rights');
  return isOnlyS3 && statements.some(allowsAll) && statements.every(({ Effect }) => Effect === 'Allow');
}

/** Never wider than the key's rights. `lost` is in words, for what it could do and now cannot. */
export function grantsFor(
  holder: Holder,
  grounds: Grounds,
  destination: Capabilities,
): { grants: KeyGrant[]; lost: string[] } {
  const { source, buckets, versioned, denials } = grounds;
  if (holder.grants) {
    const grants = holder.grants
      .filter(({ bucket }) => buckets.includes(bucket))
      .map(({ bucket, access }) => ({ bucket, access }));
    return { grants, lost: holder.hasOtherRights ? ['owning or creating buckets'] : [] };
  }
  const [grants, lost]: [KeyGrant[], string[]] = [[], []];
  for (const bucket of buckets) {
    const denial = denials.get(bucket);
    const decisionOn = (action: string, ...more: JsonObject[]): Decision => {
      const decisions = holder.bounds.map((policies) =>
        evaluate([...policies, ...more, ...(denial ? [denial] : [])], action, bucket),
      );
      return decisions.includes('none') ? 'none' : decisions.includes('partly') ? 'partly' : 'all';
    };
    const hasVersions = versioned.includes(bucket) && !source.rightsCoverVersions;
    // Where there are no versions, there are none to read, and a delete destroys what it would only have hidden.
    const gainsVersions = (level: Level): boolean =>
      hasVersions &&
      (level === 'Write' || destination.supports.includes('versioning')) &&
      ON_VERSIONS[level].some((action) => decisionOn(action) !== 'all');
    const whole = LEVELS.filter(
      (level) =>
        ACTIONS[level].every((action) => decisionOn(action) === 'all') &&
        ALONG[level].every((action) => decisionOn(action, EVERYTHING) === 'all'),
    );
    const levels = whole.filter((level) => !gainsVersions(level));
    const [first] = levels;
    if (first) grants.push({ bucket, access: levels.length > 1 ? 'ReadWrite' : first });
    const missed = LEVELS.filter((level) => !levels.includes(level))
      .flatMap((level) => ACTIONS[level])
      .filter((action) => decisionOn(action) !== 'none');
    if (levels.join() === 'Write' && !destination.writeDeletes) missed.push('s3:DeleteObject');
    const lacking = whole.filter(gainsVersions).flatMap((level) => ON_VERSIONS[level]);
    const why = lacking.length > 0 ? `, since a grant would add ${lacking.join(', ')}` : '';
    if (missed.length > 0) lost.push(`${missed.join(', ')} on ${bucket}${why}`);
  }
  const everySet = (right: string): boolean =>
    holder.bounds.every((policies) => policies.some((policy) => sweepingRightsIn(policy).includes(right)));
  if (everySet('admin rights')) lost.push('admin rights');
  if (everySet('access to every bucket')) lost.push('access to buckets that are made later');
  return { grants, lost };
}
