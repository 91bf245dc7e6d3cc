import type { ForeignKey } from '../../../backends/keyring.ts';
import { theirs, type Survey } from '../../survey.ts';
import { isDistinguishedName } from '../../../backends/ldap.ts';
import { asFailure } from '../../../failures/failure.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';

const SITE_REPLICATOR = 'site-replicator-0';

function whyLeftOut({ accessKey, parent, hasOtherRights }: ForeignKey, root: string): string | undefined {
  if (accessKey === SITE_REPLICATOR) return 'site replication uses it';
  if (parent && isDistinguishedName(parent)) return `it belongs to ${parent}, who is in LDAP`;
  if (parent === root) return 'it is a service account of root';
  if (!hasOtherRights) return undefined;
  return parent
    ? 'it has a policy of its own, which grants cannot express'
    : 'it owns a bucket or may create one, which no grant gives';
}

/** The keys of people whom the server does not list are only in its export. */
async function noteUnlistedKeys(survey: Survey, listed: ForeignKey[]): Promise<void> {
  const { backend } = survey;
  if (!backend.identities) return;
  try {
    const known = new Set(listed.map(({ accessKey }) => accessKey));
    for (const [accessKey, { parent }] of theirs(await backend.exportKeys())) {
      if (!parent || parent.startsWith(RESERVED_NAME_PREFIX) || known.has(accessKey)) continue;
      const owner = isDistinguishedName(parent)
        ? `${parent}, who is in LDAP`
        : 'someone who signs in through OpenID, or to an earlier root';
      survey.leaveOut('AccessKey', accessKey, `it belongs to ${owner}`);
    }
  } catch (error) {
    const { message } = asFailure(error);
    const text = `any keys of people who sign in through OpenID or LDAP, which could not be listed: ${message}`;
    survey.leftOut.push({ kind: 'AccessKey', text });
  }
}

export async function surveyKeys(survey: Survey): Promise<object[]> {
  const [keys, root] = [await survey.backend.foreignKeys(), await survey.backend.rootAccessKey()];
  await noteUnlistedKeys(survey, keys);
  const wordsOf = (text: string): string =>
    text
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join('-') ?? 'key';
  return keys
    .toSorted((a, b) => (a.accessKey < b.accessKey ? -1 : 1))
    .flatMap((key) => {
      const { accessKey, label, parent, grants, enabled } = key;
      const why = whyLeftOut(key, root);
      if (why) survey.leaveOut('AccessKey', label, why);
      const isAmbiguous = keys.some((other) => other !== key && wordsOf(other.label) === wordsOf(label));
      const entry = {
        name: wordsOf(isAmbiguous ? `${label} ${Buffer.from(accessKey).toString('hex').slice(-16)}` : label),
        user: parent,
        grants: grants
          ?.map(({ bucket, access, prefix }) => ({ bucket, access, ...(prefix && { prefix }) }))
          .sort((a, b) => (a.bucket < b.bucket ? -1 : 1)),
        disabled: !enabled || undefined,
      };
      return why ? [] : survey.entryWithSecret('AccessKey', entry, `accesskey (${accessKey}) and secretkey`);
    });
}
