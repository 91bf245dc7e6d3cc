// What only a Tenant knows, and no server does. The Tenant that is to replace it must have that too.
import type { BucketEntry } from '../../schemas/bucket.ts';
import { defined, type JsonObject } from '../../schemas/json.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { Tenant } from '../../schemas/tenant.ts';
import type { Configuration } from './described.ts';
import type { Side } from './sides.ts';

type Lists = Configuration['lists'];

export const TENANT_UNSEEN =
  "Some buckets are a Tenant's. Put that Tenant in --from, or tenant.yaml will lack its generated keys, and its buckets' connectionSecret and sharedWith.";

const isGenerated = ({ credsSecret, accessKey }: JsonObject): boolean => !credsSecret && !accessKey;

const onlyDeclared = ({ connectionSecret, sharedWith, deletionPolicy }: BucketEntry): Partial<BucketEntry> =>
  defined({ connectionSecret, sharedWith, deletionPolicy });

/** One under another name would stand beside it, and contend for its Secrets. */
export function replacedTenant(from: Side, to: Side): Tenant | undefined {
  return keyOf(from.store) === keyOf(to.store) ? from.tenant : undefined;
}

/** Teams keep their place, unless `--to` has a `sharing` of its own. */
export function withSharing(to: Side, from: Side): Side {
  const sharing = to.store.spec.sharing ?? replacedTenant(from, to)?.spec.sharing;
  return sharing ? { ...to, store: { ...to.store, spec: { ...to.store.spec, sharing } } } : to;
}

export function withDeclared(lists: Lists, { spec }: Tenant): Lists {
  const declared = new Map(((spec.buckets ?? []) as BucketEntry[]).map((entry) => [entry.name, onlyDeclared(entry)]));
  const accessKeys = [...(lists.accessKeys ?? []), ...((spec.accessKeys ?? []) as Lists[string]).filter(isGenerated)];
  return defined({
    ...lists,
    buckets: lists.buckets?.map((entry) => ({ ...entry, ...declared.get(entry.name) })),
    accessKeys: accessKeys.length > 0 ? accessKeys : undefined,
  }) as Lists;
}

/** What runs have put on the destination, of all that their manifests hold. */
export function withoutDeclared(lists: Lists): Lists {
  const onServer = (entry: BucketEntry): BucketEntry =>
    defined({ ...entry, connectionSecret: undefined, sharedWith: undefined, deletionPolicy: undefined });
  return {
    ...lists,
    buckets: (lists.buckets ?? []).map(onServer),
    accessKeys: (lists.accessKeys ?? []).filter((entry) => !isGenerated(entry)),
  };
}
