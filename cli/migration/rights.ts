import type { Backend } from '../../backends/backend.ts';
import type { KeyGrant } from '../../backends/keyring.ts';
import type { ExportedKey } from '../../backends/objects.ts';
import { evaluate, type Decision } from '../../s3-documents/evaluate.ts';
import { sweepingRightsIn } from '../../s3-documents/reach.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { asList, type JsonObject } from '../../schemas/json.ts';

/** A key at the source. */
export interface Holder extends ExportedKey {
  accessKey: string;
  label: string;
  enabled: boolean;
  /** Of a service account. */
  parent?: string;
  isRoots?: boolean;
  /** It may do what each of these sets of policies allows: its user's, and any of its own. */
  bounds: JsonObject[][];
  /** On a server that has no policies. */
  grants?: KeyGrant[];
  hasOtherRights?: boolean;
}

export const EVERYTHING: JsonObject = {
  Statement: [{ Effect: 'Allow', Action: ['s3:*'], Resource: ['arn:aws:s3:::*'] }],
};

/** A grant to read also lists, and one to write also deletes. */
const ACTIONS = { Read: ['s3:GetObject', 's3:ListBucket'], Write: ['s3:PutObject', 's3:DeleteObject'] };

export async function holdersOn(source: Backend): Promise<Holder[]> {
  const [exported, root] = [await source.exportKeys(), await source.rootAccessKey()];
  const documents = (await source.identities?.listPolicies()) ?? new Map<string, JsonObject>();
  const users = new Map<string, Holder>();
  for (const [accessKey, { enabled, policies, groups = [] }] of (await source.identities?.listUsers()) ?? []) {
    const names = [...policies];
    for (const name of groups) {
      const group = await source.groups?.read(name);
      if (group?.enabled) names.push(...group.policies);
    }
    const bounds = [names.map((name) => documents.get(name)).filter((policy) => policy !== undefined)];
    users.set(accessKey, { ...exported.get(accessKey), accessKey, label: accessKey, enabled, bounds });
  }
  const others = (await source.foreignKeys()).map(
    ({ accessKey, label, parent, enabled, grants, hasOtherRights }): Holder => {
      const key = { ...exported.get(accessKey), accessKey, label, enabled, parent };
      if (!parent) return { ...key, bounds: [], grants, hasOtherRights };
      const inherited = parent === root ? [[EVERYTHING]] : (users.get(parent)?.bounds ?? [[]]);
      // A policy of its own that the export did not give allows nothing that can be known.
      const own = key.policy ? [[key.policy]] : grants ? [[]] : [];
      return {
        ...key,
        isRoots: parent === root,
        bounds: [...inherited, ...own],
        enabled: enabled && (users.get(parent)?.enabled ?? true),
      };
    },
  );
  return [...users.values(), ...others];
}

export const isGenerated = ({ accessKey }: Holder): boolean => accessKey.startsWith(RESERVED_NAME_PREFIX);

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

/** Never wider than the key's rights. `lost` is in words, for what it could do and now cannot. `denials` are buckets' own policies. */
export function grantsFor(
  holder: Holder,
  buckets: string[],
  denials: Map<string, JsonObject>,
): { grants: KeyGrant[]; lost: string[] } {
  if (holder.grants) {
    const grants = holder.grants
      .filter(({ bucket }) => buckets.includes(bucket))
      .map(({ bucket, access }) => ({ bucket, access }));
    return { grants, lost: holder.hasOtherRights ? ['owning or creating buckets'] : [] };
  }
  const [grants, lost]: [KeyGrant[], string[]] = [[], []];
  for (const bucket of buckets) {
    const denial = denials.get(bucket);
    const decisionOn = (action: string): Decision => {
      const decisions = holder.bounds.map((policies) =>
        evaluate([...policies, ...(denial ? [denial] : [])], action, bucket),
      );
      return decisions.includes('none') ? 'none' : decisions.includes('partly') ? 'partly' : 'all';
    };
    const levels = (['Read', 'Write'] as const).filter((level) =>
      ACTIONS[level].every((action) => decisionOn(action) === 'all'),
    );
    const [first] = levels;
    if (first) grants.push({ bucket, access: levels.length > 1 ? 'ReadWrite' : first });
    const missed = (['Read', 'Write'] as const)
      .filter((level) => !levels.includes(level))
      .flatMap((level) => ACTIONS[level])
      .filter((action) => decisionOn(action) !== 'none');
    if (missed.length > 0) lost.push(`${missed.join(', ')} on ${bucket}`);
  }
  const everySet = (right: string): boolean =>
    holder.bounds.every((policies) => policies.some((policy) => sweepingRightsIn(policy).includes(right)));
  if (everySet('admin rights')) lost.push('admin rights');
  if (everySet('access to every bucket')) lost.push('access to buckets that are made later');
  return { grants, lost };
}
