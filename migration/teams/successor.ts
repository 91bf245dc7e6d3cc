// What only a Tenant knows, and no server does. The Tenant that is to replace it must have that too.
import type { Backend } from '../../backends/contract/backend.ts';
import { keysIn } from '../../engine/kinds/user/keys.ts';
import type { AccessKeySpec } from '../../schemas/kinds/access-key/access-key.ts';
import type { Losses } from '../losses.ts';
import type { BucketEntry } from '../../schemas/kinds/bucket/bucket.ts';
import { defined } from '../../schemas/values/json.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import type { Configuration } from '../configuration/described.ts';
import type { Side } from '../sides.ts';

type Lists = Configuration['lists'];
type AccessKeyEntry = Pick<AccessKeySpec, 'user' | 'credsSecret' | 'accessKey'> & { name: string };

export const TENANT_UNSEEN =
  "Some buckets are a Tenant's. Put that Tenant in --from, or tenant.yaml will lack its generated keys, and its buckets' connectionSecret and sharedWith.";

const isGenerated = ({ credsSecret, accessKey }: AccessKeyEntry): boolean => !credsSecret && !accessKey;

/** On a server with users, a key that was brought is a user with a policy of ours. It moves only as grants. */
function keysOnlyDeclared({ spec }: Tenant, source: Backend, destination: Backend): AccessKeyEntry[] {
  const staysBehind = ({ user }: AccessKeyEntry): boolean =>
    Boolean(source.identities && destination.identities && !user);
  return ((spec.accessKeys ?? []) as AccessKeyEntry[]).filter((entry) => isGenerated(entry) || staysBehind(entry));
}

/** A bucket's fields that no server knows, and the rest. */
function partsOf(entry: BucketEntry): { onlyDeclared: Partial<BucketEntry>; onServer: BucketEntry } {
  const { connectionSecret, sharedWith, deletionPolicy, ...rest } = entry;
  return { onlyDeclared: defined({ connectionSecret, sharedWith, deletionPolicy }), onServer: defined(rest) };
}

/** The Tenant whose place the manifests are to take. */
export interface Replaced {
  tenant: Tenant;
  /** The Tenant's keys that no run moves, and that the worker makes anew. */
  accessKeys: AccessKeyEntry[];
}

/** A Tenant is replaced only under its own name. Under another, the two would contend for the same Secrets. */
export function replacedBy(to: Side, { store, tenant, backend }: Side): Replaced | undefined {
  return tenant && keyOf(store) === keyOf(to.store)
    ? { tenant, accessKeys: keysOnlyDeclared(tenant, backend, to.backend) }
    : undefined;
}

/** The access keys that the Tenant's own Secrets hold, as far as --from has those Secrets. Their users are no loss. */
export async function broughtKeysOf({ accessKeys }: Replaced, { inputs }: Side): Promise<string[]> {
  const references = accessKeys.flatMap(({ credsSecret }) => credsSecret ?? []);
  const results = await Promise.allSettled(references.map((reference) => keysIn(reference, inputs)));
  return results.flatMap((result) => (result.status === 'fulfilled' ? result.value.accessKey : []));
}

export function noteWhatIsLost(
  { tenant, accessKeys }: Replaced,
  { users = [] }: Lists,
  to: Side,
  losses: Losses,
): void {
  if ((tenant.spec.publicEndpoint ?? tenant.spec.external?.publicEndpoint) && !to.store.spec.publicEndpoint)
    losses.add('settings', "the Tenant's publicEndpoint: give the store in --to one");
  const fix = to.backend.identities
    ? "in --from, write that user's access key, which is its name in tenant.yaml"
    : 'the destination has no users: in --from, give it grants instead';
  for (const { name, accessKey, user } of accessKeys) {
    if (accessKey) losses.add('keys', `AccessKey ${name}: its secret is not known: give it a credsSecret`);
    if (user && !users.some((one) => one.name === user))
      losses.add('keys', `AccessKey ${name}: its user ${user}: ${fix}`);
  }
}

/** Teams keep their place, and the same kind of server keeps its accepted risks, unless `--to` says otherwise. */
export function withSharing(to: Side, from: Side): Side {
  const earlier = replacedBy(to, from)?.tenant.spec;
  const { backend, sharing = earlier?.sharing } = to.store.spec;
  const { acceptRisks = backend === from.store.spec.backend ? earlier?.acceptRisks : undefined } = to.store.spec;
  return { ...to, store: { ...to.store, spec: defined({ ...to.store.spec, sharing, acceptRisks }) } };
}

export function withDeclared(lists: Lists, { tenant, accessKeys: own }: Replaced): Lists {
  const entries = (tenant.spec.buckets ?? []) as BucketEntry[];
  const declared = new Map(entries.map((entry) => [entry.name, partsOf(entry).onlyDeclared]));
  const accessKeys = [...(lists.accessKeys ?? []), ...own];
  return defined({
    ...lists,
    buckets: lists.buckets?.map((entry) => ({ ...entry, ...declared.get(entry.name) })),
    accessKeys: accessKeys.length > 0 ? accessKeys : undefined,
  }) as Lists;
}

/**
 * The part of the manifests that runs have put on the destination. A key that a run moved has its Secret among
 * them.
 */
export function withoutDeclared({ lists, secrets }: Configuration): Lists {
  return {
    ...lists,
    buckets: (lists.buckets ?? []).map((entry) => partsOf(entry).onServer),
    accessKeys: (lists.accessKeys ?? []).filter(({ credsSecret }: AccessKeyEntry) =>
      secrets.has(credsSecret?.name ?? ''),
    ),
  };
}
