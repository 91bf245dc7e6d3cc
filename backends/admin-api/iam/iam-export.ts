import { unexpectedReply } from '../../../failures/classify.ts';
import { element, textOf } from '../../../s3-documents/xml.ts';
import { asList, isObject, parseJson, type JsonObject } from '../../../schemas/values/json.ts';
import { LIMITS } from '../../../schemas/validation/limits.ts';
import type { GroupFacts, UserFacts } from '../../contract/backend.ts';
import type { Outsider, SignIn } from '../../contract/directory.ts';
import { decodeJson } from '../../http/decoding.ts';
import { isDistinguishedName } from '../../ldap.ts';
import type { ExportedKey } from '../../contract/objects.ts';
import { readArchive } from '../archive.ts';
import { groupFacts } from './groups.ts';
import { policyNamesIn, userFacts } from './identities.ts';
import { isOn, type ServiceAccount } from './service-accounts.ts';
import type { AdminApi } from '../client.ts';
import { grouped } from '../../../schemas/values/maps.ts';

/** A server's users, groups, policies and service accounts at one time. It holds no secret. */
export interface IamExport {
  policies: Map<string, JsonObject>;
  users: Map<string, UserFacts>;
  groups: Map<string, GroupFacts>;
  accounts: Map<string, ServiceAccount>;
  outsiders: Outsider[];
  attachedAt: Map<string, string>;
}

const OPERATION = 'export identities';
/** In the order in which servers write them. An archive that lacks one was cut short. */
const FILES = [
  'policies',
  'users',
  'groups',
  'svcaccts',
  'user_mappings',
  'group_mappings',
  'stsuser_mappings',
] as const;
type Files = Record<(typeof FILES)[number], Map<string, JsonObject>>;

/** What MinIO writes for "never" is in 1970. */
const NEVER_BEFORE = Date.UTC(1971, 0);

async function readFiles(admin: AdminApi): Promise<Files> {
  const files: Partial<Files> = {};
  const onFile = (path: string, content: Buffer): void => {
    const name = FILES.find((file) => path === `iam-assets/${file}.json`);
    if (!name) return;
    const entries = decodeJson(OPERATION, content);
    if (entries !== null && !isObject(entries)) throw unexpectedReply(OPERATION);
    files[name] = new Map(Object.entries(entries ?? {}).map(([key, entry]) => [key, isObject(entry) ? entry : {}]));
  };
  const call = admin.call(OPERATION, 'GET', ['export-iam']);
  await readArchive(admin.client, call, { mostBytes: LIMITS.listReplyBytes, onFile });
  if (!FILES.every((name) => files[name])) throw unexpectedReply(OPERATION);
  return files as Files;
}

function ownPolicyIn({ sessionPolicy }: JsonObject): JsonObject | undefined {
  const policy = typeof sessionPolicy === 'string' ? parseJson(sessionPolicy) : sessionPolicy;
  return isObject(policy) && asList(policy.Statement).length > 0 ? policy : undefined;
}

function signInOf(account: JsonObject): SignIn | undefined {
  const claims = element(account, 'claims');
  if (!(claims.iss ?? claims.sub ?? claims.roleArn) && !isDistinguishedName(textOf(account, 'parent')))
    return undefined;
  return {
    groups: asList(account.groups).map(String),
    policies: asList(claims.policy).flatMap((names) => policyNamesIn(String(names))),
    hasRole: claims.roleArn !== undefined,
  };
}

function accountIn(account: JsonObject): ServiceAccount {
  const [parent, enabled] = [textOf(account, 'parent'), isOn(textOf(account, 'status'))];
  return { parent, enabled, policy: ownPolicyIn(account), signIn: signInOf(account) };
}

const mappedIn = (mapping: JsonObject = {}): string => textOf(mapping, 'policy');

function outsidersIn({ users, groups, group_mappings, stsuser_mappings }: Files): Outsider[] {
  const people = [...stsuser_mappings].filter(([name]) => !users.has(name));
  const theirGroups = [...group_mappings].filter(([name]) => !groups.has(name) && isDistinguishedName(name));
  const outsider = (type: Outsider['type'], [name, mapping]: [string, JsonObject]): Outsider => ({
    type,
    name,
    policies: policyNamesIn(mappedIn(mapping)),
  });
  return [
    ...people.map((entry) => outsider(isDistinguishedName(entry[0]) ? 'LDAP user' : 'OpenID user', entry)),
    ...theirGroups.map((entry) => outsider('LDAP group', entry)),
  ];
}

function mapped<T>(entries: Map<string, JsonObject>, read: (entry: JsonObject, name: string) => T): Map<string, T> {
  return new Map([...entries].map(([name, entry]) => [name, read(entry, name)]));
}

export async function exportIam(admin: AdminApi): Promise<IamExport> {
  const files = await readFiles(admin);
  const groups = mapped(files.groups, (group, name) =>
    groupFacts({
      status: textOf(group, 'status'),
      members: asList(group.members).map(String),
      policy: mappedIn(files.group_mappings.get(name)),
    }),
  );
  const memberships = grouped([...groups].flatMap(([name, { members }]) => members.map((member) => [member, name])));
  return {
    policies: files.policies,
    groups,
    users: mapped(files.users, (user, name) =>
      userFacts({
        status: textOf(user, 'status'),
        policyName: mappedIn(files.user_mappings.get(name)),
        memberOf: memberships.get(name),
      }),
    ),
    accounts: mapped(files.svcaccts, accountIn),
    outsiders: outsidersIn(files),
    attachedAt: mapped(files.user_mappings, (mapping) => textOf(mapping, 'updatedAt')),
  };
}

function keyIn(entry: JsonObject): ExportedKey {
  const secretKey = textOf(entry, 'secretKey');
  return {
    secretKey: /[^*]/.test(secretKey) && !secretKey.includes('redacted') ? secretKey : undefined,
    parent: textOf(entry, 'parent') || undefined,
    policy: ownPolicyIn(entry),
    expires: Date.parse(textOf(entry, 'expiration')) > NEVER_BEFORE,
  };
}

/** Users and service accounts, by access key, with their secrets. */
export async function exportKeys(admin: AdminApi): Promise<Map<string, ExportedKey>> {
  const { users, svcaccts } = await readFiles(admin);
  return new Map([...mapped(users, keyIn), ...mapped(svcaccts, keyIn)]);
}
