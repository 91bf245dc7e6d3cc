// A cluster without an id that replaces a lost one takes over the lost one's ledger, and with it its buckets and keys.
// Silence is no proof of the loss: to the server, a cluster whose worker is stopped looks the same, and its apps go on.
import { TAKE_OVER_ANNOTATION, type ObjectStore } from '../../../schemas/kinds/object-store/object-store.ts';
import { digestOf } from '../../../schemas/values/digest.ts';
import type { AccountingHost } from './accountant.ts';
import type { Namesake } from './other-clusters.ts';

export interface Predecessors {
  hasTakenOver: boolean;
  /** The clusters that this one may be replacing, which only a person can say. */
  inDoubt: string[];
}

export const runsPools = ({ spec }: ObjectStore): boolean => spec.servers !== undefined;

const namedLost = ({ metadata }: ObjectStore): string | undefined =>
  metadata.annotations?.[TAKE_OVER_ANNOTATION]?.trim();

/**
 * A server's pods run in only one cluster. If they run here now, this cluster has the volumes of the cluster that ran them
 * before.
 */
function isReplaced({ cluster, ranPools }: Namesake, store: ObjectStore): boolean {
  return namedLost(store) === cluster || (ranPools && runsPools(store));
}

export class Succession {
  #last: { question: string; inDoubt: string[] } | undefined;

  /** `unknown`: the generated keys that nothing here accounts for. Without any, a lost cluster has left nothing to end. */
  async look(unknown: string[], host: AccountingHost): Promise<Predecessors> {
    const { backend, ledger, store } = host;
    const question = digestOf([unknown.toSorted(), namedLost(store) ?? '']);
    if (unknown.length === 0) return { hasTakenOver: false, inDoubt: [] };
    if (this.#last?.question === question) return { hasTakenOver: false, inDoubt: this.#last.inDoubt };

    const namesakes = await ledger.namesakes(backend);
    const replaced = namesakes.filter((namesake) => isReplaced(namesake, store));
    for (const namesake of replaced) await ledger.takeOver(namesake, () => host.beforeWrite());
    const inDoubt = namesakes.filter((namesake) => !replaced.includes(namesake)).map(({ cluster }) => cluster);
    this.#last = { question, inDoubt };
    return { hasTakenOver: replaced.length > 0, inDoubt };
  }
}
