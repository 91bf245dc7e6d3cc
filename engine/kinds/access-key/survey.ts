import type { ForeignKey } from '../../../backends/keyring.ts';
import type { Survey } from '../../survey.ts';

function whyLeftOut({ parent, hasOtherRights }: ForeignKey, root: string): string | undefined {
  if (parent === root) return 'it is a service account of root';
  if (!hasOtherRights) return undefined;
  return parent
    ? 'it has a policy of its own, which grants cannot express'
    : 'it owns a bucket or may create one, which no grant gives';
}

export async function surveyKeys(survey: Survey): Promise<object[]> {
  const [keys, root] = [await survey.backend.foreignKeys(), await survey.backend.rootAccessKey()];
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
      if (why) survey.leftOut.push(`key ${label}: ${why}`);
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
