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
/** How the access key starts of one that the destination has yet to make. */
export const TO_BE_MADE = 'new-for-';

export interface Draft {
  /** The Tenant's lists. */
  lists: Record<string, { name: string }[]>;
  /** By name. */
  secrets: Map<string, Record<string, string>>;
  keyMap: { from: string; to: string; secret: string; isChanged: boolean }[];
  /** By bucket, its owner mark at the source. */
  marks: Map<string, string>;
  /** The buckets that may hold old versions, those of earlier waves too. */
  versioned?: string[];
  /** For the same buckets, the statements of their policies that deny. */
  denials?: Map<string, JsonObject>;
  /** To know, and no loss. */
  notes: string[];
}

export interface Translation extends Grounds {
  tenant: string;
  destination: Backend;
  /** The destination's. */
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

/** What it had there, as far as its policies still allow. What else bounded it has gone with the bucket. */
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

function whyNotMoved({ expires, whyItStays }: Holder, destination: Backend): string | undefined {
  if (!destination.keyring) return 'the destination has no iamEndpoint, and so no keys';
  return expires ? 'it expires, and would not at the destination' : whyItStays;
}

/** Adds each key to the draft: as it is where the destination has policies, and otherwise as grants. */
export function addKeys(
  holders: Holder[],
  sourceUsers: { name: string }[],
  draft: Draft,
  translation: Translation,
): void {
  const { tenant, source, destination, losses } = translation;
  const documentOf = (policy: JsonObject): object => ({ inline: portablePolicy(policy) });
  const add = (list: string, entry: { name: string }): unknown => (draft.lists[list] ??= []).push(defined(entry));
  const usersByName = new Map(sourceUsers.map((entry) => [entry.name, entry]));
  for (const holder of holders) {
    const { accessKey, label, parent, enabled, policy } = holder;
    const why = whyNotMoved(holder, destination);
    if (why) {
      losses.add('keys', `key ${label}: ${why}`);
      continue;
    }
    if (holder.isCutOff && !source.disabledGroupsCutOff)
      losses.add('policies', `key ${label}: any rights that this release leaves to a member of a disabled group`);
    const isOn = enabled && !(holder.isCutOff && !destination.capabilities.disabledGroupsCutOff);
    const secret = plainName(`${tenant}-key`, accessKey);
    const keys = keysFor(holder, secret, translation);
    const common = { credsSecret: { name: secret }, disabled: !isOn || undefined, adopt: true };
    const name = plainName('key', label === accessKey ? label : `${label} ${accessKey}`);
    const user = usersByName.get(accessKey);

    if (!destination.identities || holder.grants || holder.isOfIam) {
      const grants = grantsOf(holder, name, translation);
      if (grants.length === 0) continue;
      add('accessKeys', { name, ...common, ...{ grants } });
    } else if (!parent) {
      if (!user) continue;
      add('users', { ...user, ...{ accessKey: undefined }, ...common });
    } else if (holder.isRoots || (translation.wasUser(accessKey) && isBoundByItself(holder))) {
      // Root is another at the destination, so its service account becomes a user.
      if (!policy) losses.add('policies', `key ${label}: root's admin rights`);
      add('policies', { name, ...{ adopt: true, document: documentOf(policy ?? EVERYTHING) } });
      add('users', { name: accessKey, ...common, ...{ policies: [name] } });
    } else if (translation.wasUser(accessKey)) {
      losses.add('keys', `key ${label}: it was moved as a user, which its own user's rights cannot bound`);
      continue;
    } else if (!usersByName.has(parent)) {
      losses.add('keys', `key ${label}: it belongs to ${parent}, which does not move as a user`);
      continue;
    } else {
      // A policy of its own that the export did not give allows nothing that can be known.
      const rights = policy ? { policy: documentOf(policy) } : holder.bounds.length > 1 && { grants: [] };
      if (!policy && rights) losses.add('policies', `key ${label}: its own policy, which the source does not give`);
      add('accessKeys', { name, ...common, ...{ user: parent }, ...rights });
    }
    const isChanged = keys.secretKey !== holder.secretKey;
    if (isChanged && keys.accessKey === accessKey)
      losses.add('keys', `key ${label}: the source does not give its secret key, so it gets a new one`);
    draft.secrets.set(secret, { accesskey: keys.accessKey, secretkey: keys.secretKey });
    draft.keyMap.push({ from: accessKey, to: keys.accessKey, secret, isChanged });
  }
}
