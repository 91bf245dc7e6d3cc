import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../schemas/resource.ts';
import { describeRisk } from '../schemas/kinds/object-store/risks.ts';

/** One line for each entry of `acceptRisks`. They are no findings, since the platform team has accepted them by name. */
export function acceptedRisksOf(stores: ObjectStore[]): string[] {
  return stores.flatMap((store) =>
    [...new Set(store.spec.acceptRisks)].map((risk) => `On ${keyOf(store)}, ${describeRisk(risk)}.`),
  );
}
