import type { Backend, FoundBucket } from '../../backends/contract/backend.ts';
import type { ListedKey } from '../../backends/contract/directory.ts';
import type { Bucket } from '../../schemas/kinds/bucket/bucket.ts';
import type { Item, ItemKind } from '../../schemas/kinds/items.ts';
import { isInStoreNamespace } from '../../schemas/kinds/definitions.ts';
import { keyOf, namespaceOf } from '../../schemas/resource.ts';
import { clusterOfHeartbeat } from '../../engine/store/cluster-guard.ts';
import { keyringNameOf } from '../../engine/kinds/access-key/keyring-names.ts';
import { markStem, stemOfMark } from '../../engine/kinds/bucket/naming.ts';
import { reconcilerOf } from '../../engine/kinds/reconcilers.ts';
import { RECORDS_BUCKET, reservedNameOf } from '../../backends/own-buckets.ts';
import { PROOF_BUCKET } from '../../schemas/kinds/tier/tier.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

/** The buckets that Tenantry keeps for itself. */
export function isOurBucket(name: string): boolean {
  return (
    clusterOfHeartbeat(name) !== undefined ||
    [PROOF_BUCKET, RECORDS_BUCKET].includes(name) ||
    reservedNameOf(name) !== name
  );
}

/** AccessKeys, by the name that their keyring has on the server. */
type Rings = Map<string | undefined, Item>;
type Key = Pick<ListedKey, 'accessKey' | 'parent' | 'keyring'>;

/** Which resource stands for each thing on one server. */
export class Declared {
  readonly #backend: Backend;
  readonly #items = new Map<string, Item>();
  /** By name, the keyrings of AccessKeys that have no status to tell of their keys. */
  readonly #keyrings = new Map<string, Item>();
  readonly #keyringsUnder = new Map<string | undefined, Rings>();

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  /** A team's resource counts only once it owns what it names, so that a team cannot hide something by naming it. */
  static inCluster(backend: Backend, items: Iterable<Item>): Declared {
    const declared = new Declared(backend);
    for (const item of items) if (isInStoreNamespace(item) || item.status?.owned) declared.#add(item, []);
    return declared;
  }

  /** `accessKeys` are named in its spec or its Secret. `clusterIds` are the clusters that may have made its keys. */
  addFromFile(item: Item, accessKeys: string[], clusterIds: string[]): void {
    this.#add(item, accessKeys);
    if (item.kind !== 'AccessKey') return;
    for (const clusterId of ['', ...clusterIds]) this.#keyrings.set(keyringNameOf(keyOf(item), clusterId), item);
  }

  named(kind: ItemKind, name: string): Item | undefined {
    return this.#items.get(`${kind} ${name}`);
  }

  /** Also notes the keyring of the Bucket's connectionSecret, so that `key` finds it from then on. */
  bucket({ id, names, marks }: FoundBucket): Bucket | undefined {
    const labels = [`id ${id}`, ...marks.map(stemOfMark), ...names.map((name) => `Bucket ${name}`)];
    const item = labels.map((label) => this.#items.get(label)).find(Boolean) as Bucket | undefined;
    if (item?.spec.connectionSecret && !item.status)
      this.#items.set(`ring ${this.#backend.keyring?.({ bucket: names[0] ?? id, bucketId: id }).name}`, item);
    return item;
  }

  /** The resource of a key or a user. */
  key({ accessKey, parent, keyring }: Key): Item | undefined {
    const item = this.#items.get(`key ${accessKey}`);
    if (item ?? !keyring) return item;
    return this.#items.get(`ring ${keyring}`) ?? this.#ringsUnder(parent).get(keyring);
  }

  #add(item: Item, accessKeys: string[]): void {
    const { ownership } = reconcilerOf(item);
    const names = ownership.namesOf(item);
    const recorded = ownership.keysIn?.(item.status ?? {}) ?? [];
    const { bucketId } = (item.kind === 'Bucket' && item.status) || {};
    const labels = [
      ...[...accessKeys, ...recorded].map((accessKey) => `key ${accessKey}`),
      // Every Garage has the same server id, and only a bucket's id tells which it is on.
      ...(bucketId ? [`id ${bucketId}`] : names.map((name) => `${item.kind} ${name}`)),
      ...(item.kind === 'Bucket' && !bucketId ? [markStem(namespaceOf(item), item.metadata.name)] : []),
    ];
    for (const label of labels) this.#items.set(label, item);
  }

  #ringsUnder(parent: string | undefined): Rings {
    const nameOnServer = (name: string): string | undefined => this.#backend.keyring?.({ name }, parent).name;
    const named = (): Rings => new Map([...this.#keyrings].map(([name, item]) => [nameOnServer(name), item]));
    return getOrAdd(this.#keyringsUnder, parent, named);
  }
}
