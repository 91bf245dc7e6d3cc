import { randomBytes } from 'node:crypto';
import type { Backend, Keys } from '../backends/contract/backend.ts';
import type { KeyGrant } from '../backends/contract/keyring.ts';
import { portablePolicy } from '../s3-documents/policy.ts';
import { itemResourceName } from '../schemas/kinds/items.ts';
import { defined, type JsonObject } from '../schemas/values/json.ts';
import type { Losses } from './losses.ts';
import { EVERYTHING, grantsFor, isBoundByItself, type Holder, type Grounds } from './rights/holders.ts';
import { commonGrants } from '../backends/grant-sets.ts';

const MOST_GRANTS = 64;
/** The prefix of a placeholder for an access key that the destination has yet to make. */
export const TO_BE_MADE = 'new-for-';

export interface Draft {
  /** The Tenant's lists. */
  lists: Record<string, { name: string }[]>;
  /** By name. */
  secrets: Map<string, Record<string, string>>;
  keyMap: { from: string; to: string; secret: string; isChanged: boolean }[];
  /** By bucket, its owner mark at the source. */
  marks: Map<string, string>;
  /** The source's buckets that this run leaves out. */
  others?: string[];
  /** The buckets that may hold old versions, those of earlier waves too. */
  versioned?: string[];
  /** For the same buckets, the statements of their policies that deny. */
  denials?: Map<string, JsonObject>;
  /** Lines for the user that are about no loss. */
  notes: string[];
}

export interface Translation extends Grounds {
  tenant: string;
  destination: Backend;
  /** The releases that the destination's servers run. */
  versions: string[];
  /** Whether an earlier run made a user of this key. */
  wasUser(accessKey: string): boolean;
  earlierGrants(name: string): KeyGrant[];
  /** Buckets of earlier waves that have since been deleted at the source. */
  retired: string[];
  /** The Secrets of an earlier run, so that a new key is made once. */
  earlier: Map<string, Record<string, string>>;
  /** The access keys of users that the worker makes anew, from the next Tenant. */
  remade: string[];
  losses: Losses;
}

type Named = { name: string };

interface KeyEntries {
  list: 'users' | 'accessKeys';
  entry: Named & Record<string, unknown>;
  ownPolicy?: Named;
}

/** Fit for a resource's name, and different for each key. */
const plainName = (stem: string, text: string): string => itemResourceName(stem, 'User', text).replaceAll('.', '-');

function keysFor({ accessKey, secretKey }: Holder, secret: string, translation: Translation): Keys {
  const { destination, earlier, versions } = translation;
  const { keyForm } = destination.capabilities;
  const { accesskey, secretkey } = earlier.get(secret) ?? {};
  const made = accesskey && secretkey ? { accessKey: accesskey, secretKey: secretkey } : undefined;
  if (made && (!secretKey || made.accessKey !== accessKey)) return made;
  if (destination.createKey)
    return { accessKey: TO_BE_MADE + plainName('key', accessKey).slice(-100), secretKey: 'yet to be made' };
  const keys = { accessKey, secretKey: secretKey ?? randomBytes(20).toString('hex') };
  const isTaken = !keyForm || (keyForm.takes(keys, versions) && (!made || made.secretKey === secretKey));
  return isTaken ? keys : keyForm.generate();
}

/** The grants that a key had on buckets which the source has deleted, as far as its policies still allow them. */
function grantsOnRetired(holder: Holder, name: string, translation: Translation): KeyGrant[] {
  const { retired, destination } = translation;
  const had = translation.earlierGrants(name).filter(({ bucket }) => retired.includes(bucket));
  return holder.grants
    ? had
    : (commonGrants(had, grantsFor(holder, { ...translation, buckets: retired }, destination.capabilities).grants) ??
        []);
}

function grantsOf(holder: Holder, name: string, translation: Translation): KeyGrant[] {
  const { losses } = translation;
  const { capabilities } = translation.destination;
  const { grants: present, lost } = grantsFor(holder, translation, capabilities);
  const grants = [...present, ...grantsOnRetired(holder, name, translation)].sort((a, b) =>
    a.bucket < b.bucket ? -1 : 1,
  );
  let most = MOST_GRANTS;
  while (!capabilities.takesGrants(grants.slice(0, most), false)) most--;
  const tooMany = grants.length > most ? [`its grants past the limit of ${most}, from ${grants[most]?.bucket} on`] : [];
  for (const what of [...lost, ...tooMany]) losses.add('policies', `key ${holder.label}: ${what}`);
  return grants.slice(0, most);
}

/** What a key of the source becomes at the destination. */
type KeyCase = { is: 'left'; why: string } | { is: 'grants' | 'user' | 'userWithOwnPolicy' | 'serviceAccount' };

function caseOfKey(holder: Holder, users: Map<string, Named>, translation: Translation): KeyCase {
  const { accessKey, parent, expires, whyItStays } = holder;
  const { destination } = translation;
  if (!destination.keyring) return { is: 'left', why: 'the destination has no iamEndpoint, and so no keys' };
  if (expires) return { is: 'left', why: 'it expires, and would not at the destination' };
  if (whyItStays) return { is: 'left', why: whyItStays };
  if (!destination.identities || holder.grants || holder.isOfIam) return { is: 'grants' };
  if (!parent) return { is: 'user' };
  const wasUser = translation.wasUser(accessKey);
  // The destination has another root, so a service account of root becomes a user.
  if (holder.isRoots || (wasUser && isBoundByItself(holder))) return { is: 'userWithOwnPolicy' };
  if (wasUser) return { is: 'left', why: "it was moved as a user, which its own user's rights cannot bound" };
  if (!users.has(parent)) return { is: 'left', why: `it belongs to ${parent}, which does not move as a user` };
  return { is: 'serviceAccount' };
}

const documentOf = (policy: JsonObject): object => ({ inline: portablePolicy(policy) });

function rightsOfServiceAccount({ policy, bounds, label }: Holder, losses: Losses): object {
  if (policy) return { policy: documentOf(policy) };
  if (bounds.length <= 1) return {};
  // It has a policy of its own that the export did not give, so nothing is known to be allowed.
  losses.add('policies', `key ${label}: its own policy, which the source does not give`);
  return { grants: [] };
}

/** The entries that a key gets in the Tenant's lists, less its Secret. Undefined if it gets none. */
function entriesOf(holder: Holder, users: Map<string, Named>, translation: Translation): KeyEntries | undefined {
  const [{ accessKey, label, parent, policy }, { losses }] = [holder, translation];
  const name = plainName('key', label === accessKey ? label : `${label} ${accessKey}`);
  const found = caseOfKey(holder, users, translation);
  switch (found.is) {
    case 'left':
      return void losses.add('keys', `key ${label}: ${found.why}`);
    case 'grants': {
      const grants = grantsOf(holder, name, translation);
      return grants.length > 0 ? { list: 'accessKeys', entry: { name, grants } } : undefined;
    }
    case 'user': {
      const user = users.get(accessKey);
      return user && { list: 'users', entry: { ...user, accessKey: undefined } };
    }
    case 'userWithOwnPolicy': {
      if (!policy) losses.add('policies', `key ${label}: root's admin rights`);
      const ownPolicy = { name, adopt: true, document: documentOf(policy ?? EVERYTHING) };
      return { list: 'users', entry: { name: accessKey, policies: [name] }, ownPolicy };
    }
    case 'serviceAccount':
      return { list: 'accessKeys', entry: { name, user: parent, ...rightsOfServiceAccount(holder, losses) } };
  }
}

/** Adds each key to the draft: as it is where the destination has policies, and otherwise as grants. */
export function addKeys(holders: Holder[], sourceUsers: Named[], draft: Draft, translation: Translation): void {
  const { tenant, source, destination, losses } = translation;
  const users = new Map(sourceUsers.map((entry) => [entry.name, entry]));
  for (const holder of holders) {
    const { accessKey, label, enabled, isCutOff } = holder;
    const entries = entriesOf(holder, users, translation);
    if (isCutOff && !source.disabledGroupsCutOff)
      losses.add('policies', `key ${label}: any rights that this release leaves to a member of a disabled group`);
    if (!entries) continue;
    const isOn = enabled && !(isCutOff && !destination.capabilities.disabledGroupsCutOff);
    const secret = plainName(`${tenant}-key`, accessKey);
    const entry = { ...entries.entry, credsSecret: { name: secret }, disabled: !isOn || undefined, adopt: true };
    (draft.lists[entries.list] ??= []).push(defined(entry));
    if (entries.ownPolicy) (draft.lists.policies ??= []).push(entries.ownPolicy);

    const keys = keysFor(holder, secret, translation);
    const isChanged = keys.secretKey !== holder.secretKey;
    if (isChanged && keys.accessKey === accessKey)
      losses.add('keys', `key ${label}: the source does not give its secret key, so it gets a new one`);
    draft.secrets.set(secret, { accesskey: keys.accessKey, secretkey: keys.secretKey });
    draft.keyMap.push({ from: accessKey, to: keys.accessKey, secret, isChanged });
  }
}
