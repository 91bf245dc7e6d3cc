import type { Backend, GroupFacts, UserFacts } from '../backends/contract/backend.ts';
import type { Attached, DescribedKey, Directory, ListedKey, Outsider } from '../backends/contract/directory.ts';
import { isDistinguishedName } from '../backends/ldap.ts';
import type { JsonObject } from '../schemas/values/json.ts';
import { keyringIn, WORKER_KEY } from '../backends/contract/keyring.ts';
import { ALLOW_ALL, statementsOf, type Bounds, type Statement } from './evaluate.ts';
import type { Gaps } from './gaps.ts';
import { asServerReads } from '../backends/contract/capabilities.ts';

/** Anyone who can sign a request, or a group of such people in a directory. */
export interface Caller extends Omit<DescribedKey, 'signIn' | 'policies'> {
  type: 'root' | 'user' | 'service account' | 'key' | Outsider['type'];
  /** For a service account, its user's. `root`: all rights. `unknown`: the server does not tell, so it may be any. */
  policies: Attached[] | 'root' | 'unknown';
  /** It is a service account of root. */
  isRoots?: boolean;
  /** RustFS, and some releases of MinIO, then take all its rights, and not only that group's. */
  isInDisabledGroup?: boolean;
  /** It is the key in the store's own Secret. */
  isTheStores?: boolean;
  /** When a user was last given its policies. */
  attachedAt?: string;
}

export interface Everyone {
  callers: Caller[];
  groups: Map<string, GroupFacts>;
  policies: Map<string, JsonObject>;
  gaps: Gaps;
}

/** In place of root's access key, which is in a Secret. */
const ROOT = 'root';

const NO_DIRECTORY: Directory = {
  keys: [],
  outsiders: [],
  attachedAt: new Map(),
  unseen: ['any keys, because the store has no iamEndpoint', 'the ACLs of single objects'],
};

/** The keys that the worker has on Garage. */
export const isWorkerKey = ({ keyring }: Pick<ListedKey, 'keyring'>): boolean => keyring === WORKER_KEY;

/** Where a user's groups and policies are looked up: on a server, or as a change would leave them. */
export interface RightsSource {
  group(name: string): Promise<GroupFacts | undefined> | GroupFacts | undefined;
  policy(name: string): Promise<JsonObject | undefined> | JsonObject | undefined;
}

interface Known extends Pick<Everyone, 'groups' | 'policies'> {
  users: Map<string, Caller>;
  outsiders: Map<string, Outsider>;
  /** Known only if the store's key is root's, or a service account of root. */
  rootKey: string | undefined;
}

function attached(names: string[], policies: Known['policies'], group?: string): Attached[] {
  return names.flatMap((name) => {
    const document = policies.get(name);
    return document ? [{ name, document, group }] : [];
  });
}

/** A user, with its own policies and those of its enabled groups. */
export async function userOf(
  accessKey: string,
  user: UserFacts,
  source: RightsSource,
): Promise<Caller & { policies: Attached[] }> {
  const policies: Attached[] = [];
  const attach = async (names: string[], group?: string): Promise<void> => {
    for (const name of new Set(names)) {
      const document = await source.policy(name);
      if (document) policies.push({ name, document, group });
    }
  };
  await attach(user.policies);
  let isInDisabledGroup = false;
  for (const name of user.groups ?? []) {
    const group = await source.group(name);
    if (group?.enabled) await attach(group.policies, name);
    isInDisabledGroup ||= group?.enabled === false;
  }
  const keyring = keyringIn(accessKey);
  return { type: 'user', accessKey, label: accessKey, keyring, enabled: user.enabled, policies, isInDisabledGroup };
}

type Rights = Pick<Caller, 'type' | 'accessKey' | 'policies' | 'policy'>;

/** Fills in a user's name, so that a policy which gives each user a bucket does not seem to give them all. */
export function statementsFor({ type, accessKey }: Rights, document: JsonObject): Statement[] {
  const statements = statementsOf(document);
  if (type !== 'user' || /[*?$]/.test(accessKey)) return statements;
  return statements.map((statement) => ({
    ...statement,
    Resource: statement.Resource?.map((arn) => arn.replaceAll('${aws:username}', accessKey)),
  }));
}

/** Its user's statements, and then any of its own. Policies that are not known may allow anything. */
export function boundsOf(caller: Rights): Bounds {
  const { policies, policy } = caller;
  const inherited =
    typeof policies === 'string' ? [ALLOW_ALL] : policies.flatMap(({ document }) => statementsFor(caller, document));
  return policy ? [inherited, statementsOf(policy)] : [inherited];
}

function signedInPolicies({ parent = '', signIn }: DescribedKey, known: Known): Caller['policies'] {
  const { groups = [], policies: claimed = [], hasRole } = signIn ?? {};
  const of = (name: string): string[] => known.outsiders.get(name)?.policies ?? known.groups.get(name)?.policies ?? [];
  const mapped = [
    ...attached(of(parent), known.policies),
    ...groups.flatMap((group) => attached(of(group), known.policies, group)),
  ];
  const policies = mapped.length > 0 ? mapped : attached(claimed, known.policies);
  // A provider may put its policies in a claim of any name.
  return hasRole || (policies.length === 0 && !isDistinguishedName(parent)) ? 'unknown' : policies;
}

function keyOf(described: DescribedKey, known: Known): Caller {
  const { signIn, ...key } = described;
  if (key.parent === undefined) return { ...key, type: 'key', policies: key.policies ?? [] };
  const account = { ...key, type: 'service account' as const };
  const user = known.users.get(key.parent);
  if (user) {
    const { policies, isInDisabledGroup } = user;
    return { ...account, enabled: key.enabled && user.enabled, policies, isInDisabledGroup };
  }
  if (key.parent === known.rootKey) return { ...account, policies: 'root', isRoots: true };
  if (signIn ?? isDistinguishedName(key.parent)) return { ...account, policies: signedInPolicies(described, known) };
  // Its parent is root, or else an earlier root, in which case the key has no rights.
  return { ...account, policies: 'unknown', isRoots: true };
}

export function outsiderOf({ type, name, policies: names }: Outsider, policies: Known['policies']): Caller {
  return { type, accessKey: name, label: name, enabled: true, policies: names ? attached(names, policies) : 'unknown' };
}

async function readGroups({ groups }: Backend): Promise<Everyone['groups']> {
  const found: Everyone['groups'] = new Map();
  for (const name of (await groups?.list()) ?? []) {
    const group = isDistinguishedName(name) ? undefined : await groups?.read(name);
    if (group) found.set(name, group);
  }
  return found;
}

function rootKeyIn({ keys }: Directory, users: Map<string, UserFacts>, storesKey: string): string | undefined {
  const { parent = storesKey, signIn } = keys.find(({ accessKey }) => accessKey === storesKey) ?? {};
  return users.has(parent) || signIn ? undefined : parent;
}

/** `only`: the one effect whose statements are respelt as the server reads them. By default both are. */
export async function readEveryone(backend: Backend, only?: 'Deny'): Promise<Everyone> {
  const { identities, capabilities } = backend;
  const [directory, listed = new Map<string, UserFacts>(), written = new Map<string, JsonObject>(), groups, storesKey] =
    await Promise.all([
      backend.directory?.read() ?? NO_DIRECTORY,
      identities?.listUsers(),
      identities?.listPolicies(),
      readGroups(backend),
      backend.rootAccessKey(),
    ]);
  const policies = new Map([...written].map(([name, policy]) => [name, asServerReads(policy, capabilities, only)]));
  const users = new Map<string, Caller>();
  const source: RightsSource = {
    // A user's own group may have a name like a directory's, and so be missing from `groups`.
    group: (name) => groups.get(name) ?? backend.groups?.read(name),
    policy: (name) => policies.get(name),
  };
  for (const [name, facts] of listed)
    if (!isDistinguishedName(name))
      users.set(name, { ...(await userOf(name, facts, source)), attachedAt: directory.attachedAt.get(name) });
  const outsiders = new Map(directory.outsiders.map((outsider) => [outsider.name, outsider]));
  const known = { groups, policies, users, outsiders, rootKey: rootKeyIn(directory, listed, storesKey) };
  const callers: Caller[] = [
    // Garage's root is an admin token, which signs no request and can give any key any right.
    {
      type: 'root',
      accessKey: ROOT,
      label: ROOT,
      enabled: true,
      policies: capabilities.usesToken ? 'unknown' : 'root',
    },
    ...users.values(),
    ...directory.keys.map((key) =>
      keyOf({ ...key, policy: key.policy && asServerReads(key.policy, capabilities, only) }, known),
    ),
    ...directory.outsiders.map((outsider) => outsiderOf(outsider, policies)),
  ];
  for (const caller of callers) if (caller.accessKey === storesKey) caller.isTheStores = true;
  return { callers, groups, policies, gaps: { unseen: directory.unseen, unread: directory.unread ?? [] } };
}
