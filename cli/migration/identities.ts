import { randomBytes } from 'node:crypto';
import type { Backend, Keys } from '../../backends/backend.ts';
import type { KeyGrant } from '../../backends/keyring.ts';
import { portablePolicy } from '../../s3-documents/policy.ts';
import { itemResourceName } from '../../schemas/items/all.ts';
import { defined, type JsonObject } from '../../schemas/json.ts';
import type { Losses } from './losses.ts';
import { EVERYTHING, grantsFor, isBoundByItself, isGenerated, type Holder } from './rights.ts';

const MOST_GRANTS = 64;

export interface Draft {
  /** The Tenant's lists. */
  lists: Record<string, { name: string }[]>;
  /** By name. */
  secrets: Map<string, Record<string, string>>;
  keyMap: { from: string; to: string; secret: string; isChanged: boolean }[];
}

export interface Translation {
  tenant: string;
  destination: Backend;
  buckets: string[];
  /** By bucket, the statements of its policy that deny. */
  denials: Map<string, JsonObject>;
  /** The Secrets of an earlier run, so that a new key is made once. */
  earlier: Map<string, Record<string, string>>;
  losses: Losses;
}

/** Fit for a resource's name, and different for each key. */
const plainName = (stem: string, text: string): string => itemResourceName(stem, 'User', text).replaceAll('.', '-');

function keysFor({ accessKey, secretKey }: Holder, secret: string, { destination, earlier }: Translation): Keys {
  const { keyForm } = destination.capabilities;
  const isTaken = !keyForm || keyForm.accessKey.test(accessKey);
  if (isTaken && secretKey) return { accessKey, secretKey };
  const { accesskey, secretkey } = earlier.get(secret) ?? {};
  if (accesskey && secretkey) return { accessKey: accesskey, secretKey: secretkey };
  return isTaken ? { accessKey, secretKey: randomBytes(20).toString('hex') } : keyForm.generate();
}

function grantsOf(holder: Holder, { buckets, denials, losses }: Translation): KeyGrant[] {
  const { grants, lost } = grantsFor(holder, buckets, denials);
  const tooMany =
    grants.length > MOST_GRANTS
      ? [`its grants past the limit of ${MOST_GRANTS}, from ${grants[MOST_GRANTS]?.bucket} on`]
      : [];
  for (const what of [...lost, ...tooMany]) losses.add('policies', `key ${holder.label}: ${what}`);
  return grants.slice(0, MOST_GRANTS);
}

/** Adds each key to the draft: as it is where the destination has policies, and otherwise as grants. */
export function addKeys(
  holders: Holder[],
  sourceUsers: { name: string }[],
  draft: Draft,
  translation: Translation,
): void {
  const { tenant, destination, losses } = translation;
  const add = (list: string, entry: { name: string }): unknown => (draft.lists[list] ??= []).push(defined(entry));
  for (const holder of holders) {
    const { accessKey, label, parent, enabled, policy } = holder;
    if (isGenerated(holder) || holder.expires) {
      losses.add(
        'keys',
        `key ${label}: ${holder.expires ? 'it expires, and would not at the destination' : 'Tenantry generated it, and makes another'}`,
      );
      continue;
    }
    const secret = plainName(`${tenant}-key`, accessKey);
    const keys = keysFor(holder, secret, translation);
    const common = { credsSecret: { name: secret }, disabled: !enabled || undefined, adopt: true };
    const name = plainName('key', label === accessKey ? label : `${label} ${accessKey}`);
    const user = sourceUsers.find((entry) => entry.name === accessKey);

    if (!destination.identities || holder.grants) {
      const grants = grantsOf(holder, translation);
      if (grants.length === 0) continue;
      add('accessKeys', { name, ...common, ...{ grants } });
    } else if (!parent) {
      if (!user) continue;
      add('users', { ...user, ...{ accessKey: undefined }, ...common });
    } else if (holder.isRoots || (policy && isBoundByItself(holder))) {
      // No field gives a service account a policy, so it becomes a user that has it.
      if (!policy) losses.add('policies', `key ${label}: root's admin rights`);
      add('policies', { name, ...{ adopt: true, document: { inline: portablePolicy(policy ?? EVERYTHING) } } });
      add('users', { name: accessKey, ...common, ...{ policies: [name] } });
    } else {
      add('accessKeys', {
        name,
        ...common,
        ...{ user: parent, grants: holder.bounds.length > 1 ? grantsOf(holder, translation) : undefined },
      });
    }
    const isChanged = keys.secretKey !== holder.secretKey;
    if (isChanged && keys.accessKey === accessKey)
      losses.add('keys', `key ${label}: the source does not give its secret key, so it gets a new one`);
    draft.secrets.set(secret, { accesskey: keys.accessKey, secretkey: keys.secretKey });
    draft.keyMap.push({ from: accessKey, to: keys.accessKey, secret, isChanged });
  }
}
