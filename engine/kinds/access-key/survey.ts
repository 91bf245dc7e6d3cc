import { type ForeignKey, ALL_BUCKETS, type KeyGrant, type FoundKey } from '../../../backends/contract/keyring.ts';
import { theirs, type Survey } from '../../store/survey.ts';
import { isDistinguishedName } from '../../../backends/ldap.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import { portablePolicy } from '../../../s3-documents/policy.ts';
import type { Grant } from '../../../schemas/kinds/access-key/access-key.ts';
import { defined } from '../../../schemas/values/json.ts';
import { SITE_REPLICATOR } from '../../../backends/contract/replication.ts';

function whyLeftOut({ accessKey, parent, hasOtherRights, grants, policies }: ForeignKey): string | undefined {
  if (policies) return `${accessKey} has the rights of an IAM user, which no grant gives`;
  if (grants?.some(({ bucket }) => /^[0-9a-f]{64}$/.test(bucket)))
    return 'it has a grant on a bucket with no global name';
  if (accessKey === SITE_REPLICATOR) return 'site replication uses it';
  if (parent && isDistinguishedName(parent)) return `it belongs to ${parent}, who is in LDAP`;
  return hasOtherRights && !parent ? 'it owns a bucket or may create one, which no grant gives' : undefined;
}

function specOf({ bucket, access, prefix }: KeyGrant): Grant {
  return defined({ ...(bucket === ALL_BUCKETS ? { allBuckets: true } : { bucket }), access, prefix });
}

/** Grants, where they would give the very same policy. */
export function rightsOf({ grants, policy, hasOtherRights, isOutdated }: FoundKey): object {
  const isMore = hasOtherRights || isOutdated || grants?.some(({ lock, keepVersions }) => lock ?? keepVersions);
  if (policy && isMore) return { policy: { inline: portablePolicy(policy) } };
  return { grants: grants?.toSorted((a, b) => (a.bucket < b.bucket ? -1 : 1)).map(specOf) };
}

/** The keys of people whom the server does not list are only in its export. */
async function noteUnlistedKeys(survey: Survey, listed: ForeignKey[]): Promise<void> {
  const { backend } = survey;
  if (!backend.identities || !backend.directory) return;
  const known = new Set(listed.map(({ accessKey }) => accessKey));
  const { keys, unseen, unread = [] } = await backend.directory.read();
  for (const [accessKey, parent] of theirs(keys.map((key) => [key.accessKey, key.parent]))) {
    if (!parent || parent.startsWith(RESERVED_NAME_PREFIX) || known.has(accessKey)) continue;
    const owner = isDistinguishedName(parent)
      ? `${parent}, who is in LDAP`
      : 'someone who signs in through OpenID, or to an earlier root';
    survey.leaveOut('AccessKey', accessKey, `it belongs to ${owner}`);
  }
  for (const text of [...unseen, ...unread]) survey.leftOut.push({ kind: 'AccessKey', text });
}

export async function surveyKeys(survey: Survey): Promise<object[]> {
  const keys = (await survey.backend.foreignKeys?.()) ?? [];
  await noteUnlistedKeys(survey, keys);
  const wordsOf = (text: string): string =>
    text
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join('-') ?? 'key';
  const entries: object[] = [];
  for (const key of keys.toSorted((a, b) => (a.accessKey < b.accessKey ? -1 : 1))) {
    const { accessKey, label, parent, enabled } = key;
    const isAmbiguous = keys.some((other) => other !== key && wordsOf(other.label) === wordsOf(label));
    const name = wordsOf(isAmbiguous ? `${label} ${Buffer.from(accessKey).toString('hex').slice(-16)}` : label);
    const entry = { name, user: parent, ...rightsOf(key), disabled: !enabled || undefined };
    const why = whyLeftOut(key);
    if (why) survey.leaveOut('AccessKey', label, why);
    else entries.push(...(await survey.entryWithKey('AccessKey', entry, accessKey)));
  }
  return entries;
}
