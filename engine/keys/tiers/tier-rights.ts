// Whether a change to a policy, a user or a group takes from a tier's key what the tier needs of its remote.
import type { Backend } from '../../../backends/contract/backend.ts';
import { asServerReads } from '../../../backends/contract/capabilities.ts';
import { losesAny, statementsOf, type Statement } from '../../../access/evaluate.ts';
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

async function policiesThrough(
  name: string,
  member: string,
  change: RightsChange,
  backend: Backend,
): Promise<string[]> {
  const changed = change.group?.name === name ? change.group : undefined;
  const group = await backend.groups?.read(name);
  if (!group?.enabled || changed?.leaving?.includes(member)) return [];
  return changed?.policies ?? group.policies;
}

async function documentOf(name: string, { policy }: RightsChange, backend: Backend): Promise<JsonObject | undefined> {
  if (policy?.name === name) return policy.document;
  return (await backend.identities?.readPolicy(name)) ?? backend.capabilities.builtInPolicies.get(name);
}

async function statementsAfter(change: RightsChange, accessKey: string, backend: Backend): Promise<Statement[]> {
  const changed = change.user?.accessKey === accessKey ? change.user : undefined;
  const user = await backend.identities?.readUser(accessKey);
  if (!user?.enabled || changed?.isDisabled) return [];
  const names = [...(changed?.policies ?? user.policies)];
  for (const group of user.groups ?? []) names.push(...(await policiesThrough(group, accessKey, change, backend)));
  const statements: Statement[] = [];
  for (const name of new Set(names)) {
    const document = await documentOf(name, change, backend);
    if (document) statements.push(...statementsOf(asServerReads(document, backend.capabilities)));
  }
  return statements;
}

export async function takesRightsFrom(tier: TierInUse, change: RightsChange, backend: Backend): Promise<boolean> {
  const user = tier.accessKeyId && (await userBehind(tier.accessKeyId, backend));
  if (!user || (change.user && change.user.accessKey !== user)) return false;
  const before = await statementsAfter({}, user, backend);
  const after = await statementsAfter(change, user, backend);
  return NEEDED.some((action) => losesAny(before, after, action, tier));
}
