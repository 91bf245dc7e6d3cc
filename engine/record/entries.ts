import { descriptorOf, type Item, type ItemKind } from '../../schemas/kinds/items.ts';
import { defined } from '../../schemas/values/json.ts';
import { API_VERSION, namespaceOf, objectKey, TENANT_LABEL } from '../../schemas/resource.ts';
import { claimsSomething, type ItemStatus } from '../../schemas/status.ts';

/** A stored format. One item in a record. */
export interface RecordEntry {
  kind: ItemKind;
  namespace: string;
  name: string;
  /** It is an entry of the store's Tenant, and no resource of its own. */
  inTenant?: boolean;
  /** It was in the files before there was a record, and may still adopt what it names. */
  adopts?: boolean;
  /** `migrate` made it, and has yet to write it into a manifest. */
  isMigrating?: boolean;
  /** It has left the files, and stays only because another store has it too. */
  hasLeft?: boolean;
  spec: object;
  status: ItemStatus;
}

/**
 * The fields of a status that a record leaves out: those about one try, and the server's id, since a record is about the
 * server that it is on. `inputs` would have a digest of each user's secret key.
 */
const PASSING = new Set([
  'phase',
  'reason',
  'message',
  'cause',
  'conditions',
  'observedGeneration',
  'inputs',
  'dropped',
  'lastError',
  'failedTransitions',
  'usage',
  'serverId',
  'endpoint',
]);

export const idOfEntry = ({ kind, namespace, name }: RecordEntry): string => `${kind} ${objectKey(namespace, name)}`;

/** So that the same entries make the same record. */
export function inOrder(entries: RecordEntry[]): RecordEntry[] {
  const byId = new Map(entries.map((entry) => [idOfEntry(entry), entry]));
  return [...byId.keys()].sort().flatMap((id) => byId.get(id) ?? []);
}

export function entryOf(item: Item): RecordEntry {
  const { kind, metadata, spec, status = {} } = item;
  const deletionPolicy = 'deletionPolicy' in spec ? spec.deletionPolicy : undefined;
  return defined({
    kind,
    namespace: namespaceOf(item),
    name: metadata.name,
    inTenant: metadata.labels?.[TENANT_LABEL] !== undefined || undefined,
    spec: defined({ name: spec.name, storeRef: spec.storeRef, deletionPolicy, ...descriptorOf(item).recorded(spec) }),
    status: Object.fromEntries(Object.entries(defined(status)).filter(([field]) => !PASSING.has(field))),
  });
}

export function statusIn({ status }: RecordEntry, serverId: string): ItemStatus {
  return claimsSomething(status) ? { ...status, serverId } : status;
}

/** The resource, as far as the record has it. */
export function itemIn(entry: RecordEntry, serverId: string): Item {
  const { kind, namespace, name, inTenant } = entry;
  const spec = entry.spec as Item['spec'];
  const labels = inTenant ? { [TENANT_LABEL]: spec.storeRef.name } : undefined;
  const metadata = defined({ namespace, name, labels, uid: idOfEntry(entry) });
  return { apiVersion: API_VERSION, kind, metadata, spec, status: statusIn(entry, serverId) } as Item;
}
