// Keys on a keyring that is named after no cluster keep their values, for as long as no other cluster uses that keyring.
import { transient } from '../../../failures/failure.ts';
import type { AccessKey } from '../../../schemas/kinds/access-key/access-key.ts';
import { defined } from '../../../schemas/values/json.ts';
import type { KeyStatus } from '../../../schemas/keys/keys.ts';
import { keyOf, namespaceOf } from '../../../schemas/resource.ts';
import type { LedgerEntry } from '../../keys/accounting/holdings.ts';
import { isInLedgerOf } from '../../keys/accounting/other-clusters.ts';
import { clustersAmong } from '../../store/cluster-guard.ts';
import { revocation } from '../../keys/actions.ts';
import type { DesiredKey } from '../../keys/desired.ts';
import { keyringOn } from '../../keys/keyrings.ts';
import type { ObservedKeys } from '../../keys/observe.ts';
import type { Context } from '../../loop/context.ts';
import { idsOf, type Action, type Plan } from '../../loop/action.ts';
import type { ConnectionSecret } from '../../../schemas/keys/connection-secrets.ts';
import { commonKeyringOf, keyringNameOf } from './keyring-names.ts';

export interface CommonKeyring {
  /** As a ledger has it. */
  entry: LedgerEntry;
  /** The name of this cluster's own keyring for the resource. */
  own: string;
}

/** Undefined where there is a cluster id, or no cluster. */
export function commonKeyringFor(item: AccessKey, { cluster }: Context): CommonKeyring | undefined {
  if (cluster.id !== undefined || cluster.uid === undefined) return undefined;
  const { kind, metadata } = item;
  return {
    entry: { kind, namespace: namespaceOf(item), name: metadata.name, keyring: commonKeyringOf(keyOf(item)) },
    own: keyringNameOf(keyOf(item), cluster.uid),
  };
}

async function otherClusters({ backend, cluster }: Context): Promise<string[]> {
  return clustersAmong(await backend.buckets.list()).filter((other) => other !== cluster.uid);
}

async function isUsedElsewhere(entry: LedgerEntry, context: Context): Promise<boolean> {
  for (const cluster of await otherClusters(context))
    if (await isInLedgerOf(cluster, entry, context.backend.records)) return true;
  return false;
}

async function isFromKeyring({ data }: ConnectionSecret, name: string, { backend }: Context): Promise<boolean> {
  const { AWS_ROLE_ARN: role, AWS_ACCESS_KEY_ID: accessKey = '' } = data;
  if (role !== undefined) return role.endsWith(`/${name}`);
  const ring = keyringOn(backend, { name });
  // Any parent will do, since a service account's access key is made from the keyring's name alone.
  if (backend.identities && keyringOn(backend, { name }, accessKey).hasIssued(accessKey)) return true;
  return ring.hasIssued(accessKey) ?? (await ring.read(accessKey, undefined, true))?.isOnRing ?? false;
}

/**
 * For a Secret that was restored into a cluster without an id. `common`: its key is on the common keyring, and goes on.
 * `elsewhere`: its key is this resource's in another cluster, which may still be using it, so this one makes its own.
 */
export async function originOf(
  secret: ConnectionSecret,
  item: AccessKey,
  { entry }: CommonKeyring,
  context: Context,
): Promise<'common' | 'elsewhere' | undefined> {
  if (await isFromKeyring(secret, commonKeyringOf(keyOf(item)), context)) {
    const isOurs = (await context.ledger?.had({ keyring: entry.keyring })) || !(await isUsedElsewhere(entry, context));
    return isOurs ? 'common' : 'elsewhere';
  }
  for (const cluster of await otherClusters(context))
    if (await isFromKeyring(secret, keyringNameOf(keyOf(item), cluster), context)) return 'elsewhere';
  return undefined;
}

/** Two clusters on one keyring revoke each other's keys. The first to find its key gone moves to a keyring of its own. */
export async function mustLeaveKeyring(
  common: CommonKeyring | undefined,
  { secret, parent, onlyNarrows }: DesiredKey,
  { current, others, unlisted }: ObservedKeys,
  status: KeyStatus,
  context: Context,
): Promise<boolean> {
  if (!common || !secret || onlyNarrows || unlisted || status.keyring !== common.entry.keyring) return false;
  const hasKey = current !== undefined || others.some(({ backing }) => backing);
  return !hasKey && isUsedElsewhere(defined({ ...common.entry, parent }), context);
}

/** What is left of its own keys ends first. The next reconcile makes a key on the new keyring. */
export function planLeaving(
  { entry, own }: CommonKeyring,
  key: DesiredKey,
  { others }: ObservedKeys,
  status: KeyStatus,
): Plan<KeyStatus> {
  const obstacle = transient('Progressing', 'another cluster uses the same keys, so this one makes its own').with({
    retryAfterMs: 0,
  });
  if (status.keyring === own) return { actions: [], obstacle };
  const revocations = others.filter(({ issuedAt }) => issuedAt).map((older) => revocation(key, older));
  const leaving: Action<KeyStatus> = {
    verb: 'update',
    id: 'keyring',
    before: entry.keyring,
    after: own,
    category: 'expected',
    needs: idsOf(revocations),
    async run(context) {
      await context.ledger?.forget(defined({ keyring: entry.keyring, parent: key.parent }));
      return { keyring: own, keys: undefined, issuing: undefined };
    },
  };
  return { actions: [...revocations, leaving], obstacle };
}
