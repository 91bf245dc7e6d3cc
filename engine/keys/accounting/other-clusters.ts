// What the ledgers of the other clusters on a server say.
import { isDeepStrictEqual as equal } from 'node:util';
import pMap from 'p-map';
import type { Backend, RecordApi } from '../../../backends/contract/backend.ts';
import { defined } from '../../../schemas/values/json.ts';
import { clustersAmong, HEARTBEAT_PREFIX } from '../../store/cluster-guard.ts';
import { isEntryName, LEDGERS, parseEntry, RAN_POOLS } from './entry-names.ts';
import type { LedgerEntry, Holding } from './holdings.ts';
import { unlessRefused } from '../../../failures/overlook.ts';
import type { FarLedger, Presence, RollCall } from './roll-call.ts';
import { digestOf } from '../../../schemas/values/digest.ts';

const READS_AT_ONCE = 8;

/** Another cluster that declares the same thing, and is not known to have gone quiet. */
export interface Declarer {
  cluster: string;
  presence: Exclude<Presence, 'silent'>;
}

/** A cluster without an id that has a ledger for a store of this one's name. It may be lost, or at work. */
export interface Namesake {
  /** The uid of its kube-system. */
  cluster: string;
  ranPools: boolean;
  /** The names of the entries in its ledger. */
  names: string[];
}

/** What is left of an entry without the resource and the store, which differ from cluster to cluster. */
function accessIn({ namespace: _namespace, name: _name, storeUid: _storeUid, ...access }: LedgerEntry): Holding {
  return defined(access);
}

const folderOf = (key: string): string => key.slice(0, key.lastIndexOf('/') + 1);

/** An entry with an ending is of a resource that is gone. */
function isOfDeclared(key: string): boolean {
  const name = key.slice(folderOf(key).length);
  return isEntryName(name) && !name.includes('.');
}

/** Whether the ledger of any store of that cluster has the entry. */
export async function isInLedgerOf(cluster: string, entry: LedgerEntry, records: RecordApi): Promise<boolean> {
  const keys = await records.list(HEARTBEAT_PREFIX + cluster, LEDGERS);
  return keys.some((key) => key.endsWith(`/${digestOf(entry)}`));
}

export class OtherClusters {
  readonly #records: RecordApi;
  readonly #ownNames: string[];
  readonly #rollCall: RollCall;
  /** By cluster and key. An entry never changes. */
  readonly #entries = new Map<string, Map<string, LedgerEntry | undefined>>();

  /** `ownNames`: this cluster's id, and the uid of its kube-system. */
  constructor(records: RecordApi, ownNames: string[], rollCall: RollCall) {
    this.#records = records;
    this.#ownNames = ownNames;
    this.#rollCall = rollCall;
  }

  /** The clusters whose ledger has the same access as one of the entries. Each is asked whether it is still at work. */
  async declaring(entries: LedgerEntry[], backend: Backend): Promise<Declarer[]> {
    const declarers: Declarer[] = [];
    for (const cluster of entries.length > 0 ? await this.#list(backend) : [])
      for (const ledger of (await this.#ledgersWith(entries, cluster).catch(unlessRefused)) ?? []) {
        // A cluster that we may not ask could keep the access open for good.
        const presence = (await this.#rollCall.presenceOf(ledger).catch(unlessRefused)) ?? 'silent';
        if (presence !== 'silent') declarers.push({ cluster, presence });
      }
    return declarers;
  }

  /** `prefix`: that of our own store's ledger. */
  async namesakes(prefix: string, backend: Backend): Promise<Namesake[]> {
    const namesakes: Namesake[] = [];
    for (const cluster of await this.#list(backend)) {
      const bucket = HEARTBEAT_PREFIX + cluster;
      const keys = (await this.#records.list(bucket, prefix).catch(unlessRefused)) ?? [];
      const names = keys.map((key) => key.slice(prefix.length));
      // Only a cluster with an id keeps a heartbeat.
      if (!names.some(isEntryName) || (await this.#records.read(bucket))) continue;
      namesakes.push({ cluster, ranPools: names.includes(RAN_POOLS), names: names.filter(isEntryName) });
    }
    return namesakes;
  }

  async #list({ buckets }: Backend): Promise<string[]> {
    const all = clustersAmong((await buckets.list().catch(unlessRefused)) ?? []);
    return all.filter((cluster) => !this.#ownNames.includes(cluster));
  }

  async #ledgersWith(wanted: LedgerEntry[], cluster: string): Promise<FarLedger[]> {
    const bucket = HEARTBEAT_PREFIX + cluster;
    const keys = (await this.#records.list(bucket, LEDGERS)).filter(isOfDeclared);
    const earlier = this.#entries.get(cluster);
    const read = async (key: string): Promise<[string, LedgerEntry | undefined]> => [
      key,
      earlier?.get(key) ?? parseEntry(await this.#records.get(bucket, key)),
    ];
    const entries = new Map(await pMap(keys, read, { concurrency: READS_AT_ONCE }));
    this.#entries.set(cluster, entries);
    const isWanted = (entry: LedgerEntry | undefined): boolean =>
      entry !== undefined && wanted.some((one) => equal(accessIn(one), accessIn(entry)));
    const prefixes = new Set(keys.filter((key) => isWanted(entries.get(key))).map(folderOf));
    return [...prefixes].map((prefix) => ({ cluster, prefix }));
  }
}
