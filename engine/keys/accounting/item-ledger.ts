import type { Backend } from '../../../backends/contract/backend.ts';
import type { Item } from '../../../schemas/kinds/items.ts';
import type { Holding, LedgerEntry } from './holdings.ts';
import { entryFor, type Ledger } from './ledger.ts';

/** The ledger, as one item sees it. */
export interface ItemLedger {
  /** The last count found a key of the item's on the server that its status lacks. */
  hasStrayKeys: boolean;
  /** Whether a resource of the item's name had the holding. */
  had(holding: Holding): Promise<boolean>;
  forget(holding: Holding): Promise<void>;
  /** Whether another cluster declares the holding too, and is not known to have gone quiet. */
  isDeclaredElsewhere(holding: Holding): Promise<boolean>;
  /** What is under the item's name, and in no status. It is known once keys have been counted. */
  leftBehind(): Holding[];
  /** The entry of the resource that a handover gave that keyring. */
  handedOver(keyring: string): Promise<LedgerEntry | undefined>;
}

export function ledgerFor(item: Item, ledger: Ledger, backend: Backend, hasStrayKeys = false): ItemLedger {
  return {
    hasStrayKeys,
    had: (holding) => ledger.had(item, holding),
    forget: (holding) => ledger.forget(item, holding),
    isDeclaredElsewhere: async (holding) => (await ledger.declarersOf([entryFor(item, holding)], backend)).length > 0,
    leftBehind: () => ledger.leftBy(item),
    handedOver: (keyring) => ledger.handedOver(keyring),
  };
}
