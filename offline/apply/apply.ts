import type { Backend } from '../../backends/contract/backend.ts';
import { MemoryHost, type ItemOutcome } from '../memory-host.ts';
import { liveHold, RecordFile, type Hold } from '../../engine/record/record.ts';
import { asFailure } from '../../failures/failure.ts';
import { stableJson } from '../../schemas/values/json.ts';
import { idOf, isLeaving, objectKey } from '../../schemas/resource.ts';
import { printable } from '../../text/terminal.ts';
import { whenFree } from './hold.ts';
import { Keeper } from './keeper.ts';
import { Passes } from './passes.ts';
import { insist } from './persist.ts';
import { recall, recallForMigration, type Recalled } from './recall.ts';
import { acceptanceResults, appliedResult, leftAloneResults, storeResult, type Result } from '../results.ts';
import { StoreRecord, type RecordOptions } from './store-record.ts';
import type { Store, Workspace } from '../workspace.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { refuseIfAtWork, takeOverFromWorker } from './from-worker.ts';
import { clustersOn } from '../../engine/record/workers.ts';

export interface RunOptions extends Partial<RecordOptions> {
  parallelism: number;
  /** Without a timeout, each item is tried once. */
  timeout?: number;
  prune?: boolean;
  replaceKeys?: boolean;
  /** For a plan: it waits for other runs, as the run that it is made for will. */
  waits?: boolean;
  /** What the records said when a person agreed to the plan. */
  agreedOn?: string;
  /** Told of each item that is done, while the run goes on. `total`: how many the run has. */
  progress?: (result: Result, total: number) => void;
}

export interface Run {
  results: Result[];
  /** How many items it has, tried or not. */
  total: number;
  /** What the records said when it began. */
  basis: string;
  /** The stores that have no record yet. */
  unrecorded: string[];
}

interface OpenRecord extends Recalled {
  record: StoreRecord;
}

type Retried = <T>(work: () => Promise<T>) => Promise<T>;

const DEFAULT_TAKEOVER_MS = 30_000;
/** The last save is worth a few tries of its own, when the items have used up the time. */
const LAST_SAVE_MS = 5000;

/** One try at a run. It ends early if another run comes first. */
class Attempt {
  readonly #workspace: Workspace;
  readonly #options: RunOptions & RecordOptions;
  readonly #open = new Map<string, OpenRecord>();
  readonly #results: Result[] = [];
  #deadline = 0;

  constructor(workspace: Workspace, options: RunOptions) {
    this.#workspace = workspace;
    this.#options = { takeoverAfter: DEFAULT_TAKEOVER_MS, ...options };
  }

  /** Undefined if it has changed nothing, and must start again. */
  async run(): Promise<Run | undefined> {
    const { stores, rehearses } = this.#workspace;
    await Promise.all([...stores].map(([key, store]) => this.#openStore(key, store)));
    // After a refused change of storeRef no store is applied, or the new store would take the resource.
    if (this.#results.some(({ error }) => error?.reason === 'Immutable')) this.#open.clear();
    const open = [...this.#open].sort(([a], [b]) => (a < b ? -1 : 1));
    const basis = stableJson(open.map(([key, { record }]) => [key, record.found]));
    if ((this.#options.agreedOn ?? basis) !== basis) return undefined;

    const keeper = new Keeper(new Map(open.map(([key, { record }]) => [key, record])), this.#options.takeoverAfter);
    const total = [...stores].reduce(
      (count, [key, { items }]) => count + items.length + (this.#open.get(key)?.leaving.length ?? 0),
      0,
    );
    try {
      const outcomes = await this.#applyItems(rehearses ? undefined : keeper, total);
      if (!rehearses) await this.#finish(keeper);
      if (keeper.mustStartAgain) return undefined;
      const refused = [...keeper.refusals].map(([key, failure]) => storeResult(key, failure));
      // When one refusal has stopped every item that had something to write, it is reported once, for the store.
      const isTold = ({ failure }: ItemOutcome): boolean =>
        [...keeper.refusals.values()].some(({ parts }) => parts.some((part) => failure?.parts.includes(part)));
      const items = outcomes.filter((outcome) => !isTold(outcome) || outcome.actions.length > 0);
      const results = [...this.#results, ...refused, ...items.map((outcome) => this.#resultOf(outcome))];
      return { results, total, basis, unrecorded: open.filter(([, { record }]) => !record.found).map(([key]) => key) };
    } finally {
      keeper.stop();
    }
  }

  #startClock(): number {
    return (this.#deadline = performance.now() + (this.#options.timeout ?? 0));
  }

  async #openStore(key: string, store: Store): Promise<void> {
    const retried: Retried = (work) => insist(`ObjectStore ${key}`, this.#startClock(), work);
    const { migration } = this.#options;
    try {
      const serverId = await retried(() => store.session.check());
      const record = await this.#readRecord(key, store.server, retried);
      const recalled = migration
        ? recallForMigration(store, record, migration, serverId)
        : await retried(() => this.#recall(key, store, record, serverId));
      this.#open.set(key, { record, ...recalled });
    } catch (error) {
      this.#results.push(storeResult(key, asFailure(error)));
    }
  }

  async #recall(key: string, store: Store, record: StoreRecord, serverId: string): Promise<Recalled> {
    const { prune, newRecord } = this.#options;
    const clusters = await clustersOn(store.server, store.clusterId);
    await refuseIfAtWork(store.server, key, clusters);
    await takeOverFromWorker(store.server, key, clusters, record, newRecord);
    const { stores } = this.#workspace;
    const recalled = await recall(store, record, { serverId, prune, stores, clusters });

    const { spec } = store.store;
    if (!record.isFirst) this.#results.push(...acceptanceResults(key, record.settings, spec));
    this.#results.push(...leftAloneResults(recalled));
    Object.assign(record.settings, { acceptRisks: spec.acceptRisks, isApplied: true });
    return recalled;
  }

  async #readRecord(key: string, server: Backend, retried: Retried): Promise<StoreRecord> {
    const file = new RecordFile(server, key);
    const tell = (what: string, { by }: Hold): void =>
      console.error(printable(`ObjectStore ${key}: ${what} another run of apply: ${by}`));
    const waits = !this.#workspace.rehearses || this.#options.waits;
    const read = (): ReturnType<RecordFile['read']> => retried(() => file.read());
    const snapshot = await (waits ? whenFree(read, (hold) => tell('waiting for', hold)) : read());
    const hold = waits ? undefined : liveHold(snapshot);
    if (hold) tell('this plan may be overtaken by', hold);
    const record = await retried(() => StoreRecord.of(server, file, snapshot, this.#options));
    return record ?? this.#readRecord(key, server, retried);
  }

  async #applyItems(keeper: Keeper | undefined, total: number): Promise<ItemOutcome[]> {
    const workspace = this.#workspace;
    const all = [...this.#open.values()];
    const [declared, leaving] = [all.flatMap((open) => open.declared), all.flatMap((open) => open.leaving)];
    this.#recallTiers([...declared, ...leaving]);
    const secrets = await workspace.secretsFor(declared);
    const recordOf = (item?: Item): StoreRecord | undefined => item && this.#open.get(storeKeyOf(item))?.record;
    const { parallelism, replaceKeys: replacesKeys } = this.#options;
    const host = new MemoryHost([...declared, ...leaving, ...all.flatMap((open) => open.elsewhere)], {
      ...workspace.environment(parallelism, secrets),
      modeOf: (item) => ({ isOneRun: true, adopts: recordOf(item)?.entryFor(item)?.adopts, replacesKeys }),
      inputsIn: (namespace, reader) => secrets.inputsIn(namespace, recordOf(reader)?.salt),
      keeper,
    });
    const backends = new Map([...this.#open.keys()].map((key) => [key, this.#storeOf(key).session.backend]));
    const tried = (outcome: ItemOutcome): void => {
      if (outcome.isGone) secrets.removed(outcome.item);
      else if (!isLeaving(outcome.item)) secrets.finished(outcome.item);
      if (!outcome.failure && keeper?.hasStarted) this.#options.progress?.(this.#resultOf(outcome), total);
    };
    const outcomes = await new Passes({ host, declared, leaving, backends, deadline: this.#startClock(), tried }).run();
    if (!this.#options.migration) await this.#rememberTiers(host);
    return outcomes;
  }

  /** Drops the record's copy of each Tier that this run may delete, so that a deleted Tier is not remembered as retained. */
  #recallTiers(items: Item[]): void {
    const deletable = items.filter(({ spec }) => 'deletionPolicy' in spec && spec.deletionPolicy === 'Delete');
    const ids = new Set(deletable.filter(({ status }) => status?.owned).map(idOf));
    for (const [key, { record }] of this.#open) {
      const open = this.#storeOf(key);
      const tiers = record.settings.tiers?.filter((use) => !ids.has(`Tier ${objectKey(use.namespace, use.resource)}`));
      open.store = { ...open.store, status: { ...open.store.status, tiers } };
    }
  }

  async #rememberTiers(host: MemoryHost): Promise<void> {
    for (const [key, { record }] of this.#open)
      record.settings.tiers = await host.tiersBehind(this.#storeOf(key).store);
  }

  async #finish(keeper: Keeper): Promise<void> {
    const [key = ''] = this.#open.keys();
    const deadline = Math.max(this.#deadline, performance.now() + Math.min(LAST_SAVE_MS, this.#options.timeout ?? 0));
    await insist(`ObjectStore ${key}`, deadline, () => keeper.finish()).catch((error: unknown) => {
      const failure = asFailure(error);
      this.#results.push(storeResult(key, failure.with({}, `the record could not be saved: ${failure.message}`)));
    });
  }

  #storeOf(key: string): Store {
    return this.#workspace.stores.get(key) as Store;
  }

  #resultOf(outcome: ItemOutcome): Result {
    const earlier = [...this.#open.values()].map((open) => open.earlier.get(idOf(outcome.item))).find(Boolean);
    return appliedResult(earlier, outcome);
  }
}

/** Undefined if another run came first. This one has then changed nothing, and needs a new workspace. */
export function tryToApply(workspace: Workspace, options: RunOptions): Promise<Run | undefined> {
  return new Attempt(workspace, options).run();
}

/** The worker, run once. With a workspace that rehearses, the plan of that. */
export async function applyAll(newWorkspace: () => Promise<Workspace>, options: RunOptions): Promise<Run> {
  for (;;) {
    const run = await tryToApply(await newWorkspace(), options);
    if (run) return run;
  }
}
