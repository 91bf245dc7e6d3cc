// A stored format: `ledger/<the store's namespace>/<its name>/<digest of the entry>`, with one of these endings or none.
import { isObject, parseJson } from '../../../schemas/values/json.ts';
import type { LedgerEntry } from './holdings.ts';

export const LEDGERS = 'ledger/';
/** Its keys are switched off. */
export const OFF = '.off';
/** Its resource is gone, and its access goes on only while another cluster declares it. */
export const LET_GO = '.let-go';
/** No entry, but an empty object beside them: the server's pods ran in the ledger's cluster. */
export const RAN_POOLS = 'ran-pools';
/** No entry either: `asked-by.<cluster>.<digest of the asking store>` asks whether the ledger's store is at work. */
export const QUESTION = 'asked-by.';

export const isSwitchedOff = (name: string): boolean => name.endsWith(OFF);
export const isEntryName = (name: string): boolean => name !== RAN_POOLS && !name.startsWith(QUESTION);

export function parseEntry(text: string | undefined): LedgerEntry | undefined {
  const fields = parseJson(text ?? '');
  const isEntry =
    isObject(fields) && [fields.kind, fields.namespace, fields.name].every((field) => typeof field === 'string');
  return isEntry ? (fields as unknown as LedgerEntry) : undefined;
}
