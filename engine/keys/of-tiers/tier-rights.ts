// Whether a change to a policy, a user or a group takes from a tier's key what the tier needs of its remote.
import type { Backend } from '../../../backends/contract/backend.ts';
import { asServerReads } from '../../../backends/contract/capabilities.ts';
import { boundsOf, userOf, type RightsSource } from '../../../access/callers.ts';
import { losesAny, type Statement } from '../../../access/evaluate.ts';
import type { JsonObject } from '../../../schemas/values/json.ts';
import type { TierInUse } from '../../kinds/tier/remotes.ts';

/** What a write makes true. Whatever it leaves out stays as the server has it. */
export interface RightsChange {
  policy?: { name: string; document: JsonObject | undefined };
  user?: { accessKey: string; policies?: string[]; isDisabled?: boolean };
  group?: { name: string; policies?: string[]; leaving?: string[] };
}

/** A server lists the remote when it starts to use a key, and then moves, reads and expires objects. */
const NEEDED = ['s3:ListBucket', 's3:PutObject', 's3:GetObject', 's3:DeleteObject'];

/** A service account has at most the rights of its user. */
async function userBehind(accessKey: string, { identities, directory }: Backend): Promise<string | undefined> {
  if (await identities?.readUser(accessKey)) return accessKey;
  return (await directory?.read())?.keys.find((key) => key.accessKey === accessKey)?.parent;
}

/** The server's groups and policies, as `change` would leave them for `member`. */
function sourceAfter(
  change: RightsChange,
  member: string,
  { identities, groups, capabilities }: Backend,
): RightsSource {
  return {
    async group(name) {
      const changed = change.group?.name === name ? change.group : undefined;
      const group = changed?.leaving?.includes(member) ? undefined : await groups?.read(name);
      return group && { ...group, policies: changed?.policies ?? group.policies };
    },
    async policy(name) {
      const document =
        change.policy?.name === name
          ? change.policy.document
          : ((await identities?.readPolicy(name)) ?? capabilities.builtInPolicies.get(name));
      return document && asServerReads(document, capabilities);
    },
  };
}

async function statementsAfter(change: RightsChange, accessKey: string, backend: Backend): Promise<Statement[]> {
  const user = await backend.identities?.readUser(accessKey);
  if (!user?.enabled || change.user?.isDisabled) return [];
  const changed = { ...user, policies: change.user?.policies ?? user.policies };
  return boundsOf(await userOf(accessKey, changed, sourceAfter(change, accessKey, backend))).flat();
}

export async function takesRightsFrom(tier: TierInUse, change: RightsChange, backend: Backend): Promise<boolean> {
  const user = tier.accessKeyId && (await userBehind(tier.accessKeyId, backend));
  if (!user || (change.user && change.user.accessKey !== user)) return false;
  const before = await statementsAfter({}, user, backend);
  const after = await statementsAfter(change, user, backend);
  return NEEDED.some((action) => losesAny(before, after, action, tier));
}
