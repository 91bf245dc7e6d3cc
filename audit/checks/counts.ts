import type { Backend } from '../../backends/contract/backend.ts';
import { EVERYTHING, inBulk } from '../../backends/contract/bulk.ts';
import { isDistinguishedName } from '../../backends/ldap.ts';
import { reachesAny } from '../../access/abilities.ts';
import type { Item, ItemKind } from '../../schemas/kinds/items.ts';
import { SITE_REPLICATOR } from '../../backends/contract/replication.ts';
import { undeclaredRemotes } from './audit.ts';
import { isUndeclaredProvider } from './provider-checks.ts';
import { asksToBePublic } from './bucket-checks.ts';
import { anonymousReach } from '../../access/bucket-reach.ts';
import { visitBuckets } from '../../access/buckets.ts';
import { Declared, isOurBucket } from './declared.ts';
import { isWorkerKey } from '../../access/callers.ts';
import { readEssential, readOptional, type Gaps } from '../../access/gaps.ts';
import { keyringIn } from '../../backends/contract/keyring.ts';

export interface Counts {
  /** A kind is missing where it cannot be listed cheaply. */
  undeclared: Partial<Record<ItemKind, number>>;
  /** `undeclared` is missing if none was found and some bucket could not be read. */
  publicBuckets: { declared: number; undeclared: number | undefined };
}

const PARALLEL_READS = 2;

/**
 * The counts behind the worker's metrics. Policies are left out, since listing them again and again loads a server.
 * `unseen` gets what the server refuses to tell, in words.
 */
export async function countOn(
  server: Backend,
  items: () => Item[],
  maxAgeMs: number,
  unseen: string[],
): Promise<Counts> {
  const gaps: Gaps = { unseen, unread: unseen };
  const backend = inBulk(server, () => ({ ...EVERYTHING, isRoutine: true, maxAgeMs }));
  const [users, groups, keys] = [
    await readEssential(backend.identities?.listUsers(), 'users', gaps),
    await readEssential(backend.groups?.list(), 'groups', gaps),
    await readEssential(backend.directory?.listKeys?.(), 'keys', gaps),
  ];
  // After the lists, so that whatever is listed has reached a status.
  const declared = Declared.inCluster(backend, items());
  const storesKey = await backend.rootAccessKey();
  const isUndeclared = (accessKey: string): boolean =>
    ![storesKey, SITE_REPLICATOR].includes(accessKey) &&
    !isDistinguishedName(accessKey) &&
    !declared.key({ accessKey });
  const undeclaredUsers = [...(users?.keys() ?? [])].filter(isUndeclared);
  const generated = undeclaredUsers.filter(keyringIn).length;
  const remotes = await undeclaredRemotes(backend, declared, gaps);
  const providers = await readOptional(backend.identityProviders?.list(false), 'identity providers', gaps);
  const ofKind = (kind: ItemKind): number => remotes.filter((finding) => finding.kind === kind).length;

  let buckets = 0;
  const publicBuckets = { declared: 0, undeclared: 0 };
  const ofBuckets = await visitBuckets(backend, PARALLEL_READS, (bucket) => {
    const item = declared.bucket(bucket);
    if (!item && !isOurBucket(bucket.name)) buckets++;
    if (bucket.isWebsite || (bucket.policy && reachesAny(anonymousReach(bucket))))
      publicBuckets[asksToBePublic(item) ? 'declared' : 'undeclared']++;
  });
  unseen.push(...[...ofBuckets.unread, ...ofBuckets.unseen].slice(0, 1));
  const undeclared = {
    Bucket: buckets,
    User: users && undeclaredUsers.length - generated,
    Group: groups?.filter((name) => !isDistinguishedName(name) && !declared.named('Group', name)).length,
    AccessKey: keys && generated + keys.filter((key) => !isWorkerKey(key) && isUndeclared(key.accessKey)).length,
    Tier: backend.tiers && ofKind('Tier'),
    IdentityProvider: providers?.filter((provider) => isUndeclaredProvider(provider, declared)).length,
    EventTarget: backend.eventTargets && ofKind('EventTarget'),
  };
  const isInDoubt = publicBuckets.undeclared === 0 && ofBuckets.unread.length > 0;
  return { undeclared, publicBuckets: isInDoubt ? { ...publicBuckets, undeclared: undefined } : publicBuckets };
}
