import type { Backend } from '../../../backends/contract/backend.ts';
import type { KeyOwner } from '../../../backends/contract/keyring.ts';
import { objectKey } from '../../../schemas/resource.ts';
import type { Bucket } from '../../../schemas/kinds/bucket/bucket.ts';
import type { Sharing } from '../../../schemas/kinds/object-store/sharing.ts';
import type { Permission } from '../../tenancy/sharing.ts';
import type { Item } from '../../../schemas/kinds/items.ts';

/** A stored format. Something on a server that gives access, in terms that find it again with no resource at hand. */
export interface Holding {
  /** The name of an AccessKey's keyring. */
  keyring?: string;
  /** The user whose service accounts its keys are. */
  parent?: string;
  /** The access key that it brought. */
  brought?: string;
  /** A User's access key. */
  user?: string;
  group?: string;
  /** The name of an identity provider. */
  provider?: string;
  /** The name of a directory's entry that was given policies. */
  ldap?: string;
  bucket?: string;
  /** Of a bucket: a setting, or its connection key. Of a group: its policies or its members. */
  part?: string;
  /** The uid of the ObjectStore, for access that does not end if the store goes too. */
  storeUid?: string;
}

/** A stored format. A holding, and the resource that had it. */
export interface LedgerEntry extends Holding {
  kind: string;
  namespace: string;
  name: string;
  /** Once they are switched off. */
  keys?: string[];
}

export const resourceOf = ({ kind, namespace, name }: LedgerEntry): string => `${kind} ${objectKey(namespace, name)}`;

/** What is left of a holding whose resource is gone. */
export interface Leftover {
  /** The generated keys, with or without rights. */
  keys: string[];
  /** The users who lose rights, if it is a group's. */
  members?: string[];
  /** Each takes access away, in a way that the resource undoes by itself if it comes back. */
  closings: { what: string; run(): Promise<void> }[];
}

/** What a resource that now names another store may go on having on this one. */
export interface Terms<Resource = Item> {
  item: Resource;
  sharing: Sharing | undefined;
  permissionOf(namespace: string): Permission;
  /** Wherever it is now. */
  ownerOf(bucket: string): Promise<Bucket | undefined>;
}

export interface Accounting<Resource> {
  /** Several clusters may declare the same one, and its access ends with the last of them. */
  isShareable?: boolean;
  /** What ends with the resource in any case. */
  holdingsOf?(item: Resource): Holding[];
  /** What ends with it only while its store stays, and unless it is Orphan. */
  accessOf?(item: Resource): Holding[];
  /** Whether the item's own reconcile looks after the holding, though it may have come from another resource. */
  looksAfter(item: Resource, holding: Holding): boolean;
  /** Whether a resource that names another store is the one that had the holding, and not a new one of its name. */
  cameFrom?(item: Resource, holding: Holding): boolean;
  /** Whether its keyring is not named after its resource, as after a handover. `clusters`: what this one has been called. */
  isHandedOver?(entry: LedgerEntry, clusters: string[]): boolean;
  /** The keyrings that the item has, or had, keys on. */
  keyringsOf?(item: Resource): { owner: KeyOwner; parent?: string }[];
  /** Without `terms`, nothing may stay. */
  findLeftover(
    entry: LedgerEntry,
    backend: Backend,
    clusterId: string | undefined,
    terms?: Terms<Resource>,
  ): Promise<Leftover>;
}
