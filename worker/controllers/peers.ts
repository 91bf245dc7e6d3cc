import type { Item } from '../../schemas/kinds.ts';
import type { Phase } from '../../schemas/status.ts';
import type { ItemKind } from '../../schemas/tenant.ts';
import type { Tier } from '../../schemas/tier.ts';
import { KeyedLock } from '../../concurrency/keyed-lock.ts';
import { permanent } from '../../failures/failure.ts';
import { keyOf, storeKeyOf } from '../kube/api.ts';
import type { Claim } from '../../engine/reconciler.ts';
import { RECONCILERS } from '../../engine/kinds/reconcilers.ts';
import { ITEM_KINDS, TERMS, type ClusterView } from './cluster-view.ts';

const namesOf = (item: Item): string[] => RECONCILERS[item.kind as ItemKind].namesOf(item);

/** Whoever already has the name on the server comes first, then the older resource. */
function seniority(item: Item, name: string): string {
  const holds = item.status?.owned && namesOf(item).includes(name);
  return `${holds ? 0 : 1} ${item.metadata.creationTimestamp} ${keyOf(item)}`;
}

function first(items: Item[], name: string): Item | undefined {
  return items.reduce<Item | undefined>(
    (best, item) => (!best || seniority(item, name) < seniority(best, name) ? item : best),
    undefined,
  );
}

function usability(item: Item): Phase {
  const { phase = 'Pending', observedGeneration } = item.status ?? {};
  if (item.metadata.deletionTimestamp || observedGeneration !== item.metadata.generation) return 'Pending';
  // A refused new key does not stop a registered tier from working.
  return (item as Tier).status?.registered ? 'Ready' : phase;
}

/** How the items of one store relate: who has a name, and who waits for whom. */
export class Peers {
  readonly #view: ClusterView;
  readonly #locks = new KeyedLock();
  /** For each name that someone looked at and could not use, the items to wake when that may have changed. */
  readonly #waiting = new Map<string, Map<string, Item>>();

  constructor(view: ClusterView, wake: (item: Item) => void) {
    this.#view = view;
    const standing = (item: Item | undefined): string =>
      item ? `${usability(item)} ${item.status?.owned} ${namesOf(item).join()}` : '';
    for (const kind of ITEM_KINDS) {
      view.items[kind].cache.onChange((before, after) => {
        if (this.#waiting.size === 0 || standing(before) === standing(after)) return;
        for (const item of [before, after]) {
          for (const topic of item ? namesOf(item).map((name) => this.#topic(kind, item, name)) : []) {
            this.#waiting.get(topic)?.forEach(wake);
            this.#waiting.delete(topic);
          }
        }
      });
    }
  }

  declared(asker: Item, kind: 'Tier' | 'Policy', name: string): Phase | undefined {
    const holder = first(this.#claimants(kind, asker, name), name);
    const state = holder && usability(holder);
    if (state !== 'Ready') this.#waitFor(kind, asker, name);
    return state;
  }

  /** The other resource that has the better claim to a name, if there is one. */
  rivalOf(item: Item, name: string): Item | undefined {
    const others = this.#claimants(item.kind as ItemKind, item, name).filter((other) => keyOf(other) !== keyOf(item));
    const winner = first([item, ...others], name);
    return winner === item ? undefined : winner;
  }

  withClaim(item: Item, { name, lock = name }: Claim, work: () => Promise<void>): Promise<void> {
    const kind = item.kind as ItemKind;
    return this.#locks.hold(this.#topic(kind, item, lock), () => {
      const rival = this.rivalOf(item, name);
      if (!rival) return work();
      this.#waitFor(kind, item, name);
      throw permanent(
        'NameConflict',
        `${name} is already claimed by ${kind} ${keyOf(rival)}: rename or delete one of the two`,
      );
    });
  }

  #claimants(kind: ItemKind, near: Item, name: string): Item[] {
    return this.#view.items[kind].cache.find(TERMS.claims(storeKeyOf(near), name));
  }

  #topic(kind: ItemKind, near: Item, name: string): string {
    return `${kind} ${storeKeyOf(near)} ${name}`;
  }

  #waitFor(kind: ItemKind, item: Item, name: string): void {
    const topic = this.#topic(kind, item, name);
    this.#waiting.set(
      topic,
      (this.#waiting.get(topic) ?? new Map<string, Item>()).set(`${item.kind} ${keyOf(item)}`, item),
    );
  }
}
