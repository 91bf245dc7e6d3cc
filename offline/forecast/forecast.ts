import { isDeepStrictEqual as equal } from 'node:util';
import { isClaimed } from '../../schemas/claims/claim.ts';
import type { Bucket } from '../../schemas/kinds/bucket/bucket.ts';
import { idOf, isLeaving, isPaused, keyOf, PAUSED_MESSAGE, type KubeObject } from '../../schemas/resource.ts';
import { MemoryHost, type Environment, type ItemOutcome } from '../memory-host.ts';
import type { OpenStore } from '../../engine/store/server-session.ts';
import type { ComposeOptions } from '../../functions/compose/observed.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { inputsOf, storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { isStoreClosing, type ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import { storeResult, type Result } from '../results.ts';
import { withPortForwardAdvice, type ConnectOptions } from '../servers.ts';
import { UserError } from '../../failures/user-error.ts';
import { recall } from './from-files.ts';
import { nextCluster, withRefusedPools, type NextCluster } from './next.ts';
import { forecastPools, type PoolForecast } from './pools.ts';
import { inputIn, inputsFrom, withSecretsToCome, nextInputs, type FindInput, type Present } from './present.ts';
import { itemResult, ownChanges, ownResult, resultFor } from './results.ts';
import { itemsIn, parentOf, storesIn, tenantsIn, type Objects } from './revision.ts';
import { Servers } from './stores.ts';
import type { ConnectionSecrets } from '../../schemas/keys/connection-secrets.ts';
import { VERSION } from '../version.ts';

export type ForecastOptions = ConnectOptions & ComposeOptions & { clusterId?: string; parallelism: number };

const storeOf = (item: Item, objects: Objects): ObjectStore | undefined =>
  objects.get(`ObjectStore ${storeKeyOf(item)}`) as ObjectStore | undefined;

/** What the hosts and the worker will do when the files are applied. */
export class Forecast {
  readonly #present: Present;
  readonly #files: Objects;
  readonly #earlier: Objects | undefined;
  readonly #options: ForecastOptions;
  readonly #servers: Servers;
  readonly #nextInput: FindInput;
  readonly #isLive: boolean;
  readonly #errors = new Map<string, Result>();

  /** `earlier` says which resources the files no longer have. */
  constructor(present: Present, files: Objects, earlier: Objects | undefined, options: ForecastOptions) {
    this.#present = present;
    this.#files = files;
    this.#earlier = earlier;
    this.#options = options;
    this.#servers = new Servers(
      { ...options, clusterUid: present.objects.get('Namespace /kube-system')?.metadata.uid },
      present.serversOf ? storesIn(present.objects) : [],
    );
    this.#nextInput = nextInputs(present.input, files, earlier);
    this.#isLive = present.serversOf !== undefined;
  }

  async results(): Promise<Result[]> {
    const pools = await this.#forecastPools();
    const held = new Set(tenantsIn(this.#files).filter(isPaused).map(idOf));
    const refused = tenantsIn(this.#files).filter((tenant) => pools.get(idOf(tenant))?.refusal);
    const applyFiles = (): NextCluster => {
      const { objects } = this.#present;
      const files = refused.reduce((all, tenant) => withRefusedPools(all, tenant, objects), this.#files);
      return nextCluster(objects, files, this.#earlier, held, this.#isLive);
    };

    const stores = await this.#open(applyFiles());
    const unknown = this.#isLive ? new Map<string, string>() : await this.#recall(stores);
    const next = applyFiles();
    const items = await this.#rehearse(next, stores, unknown);
    const unread = this.#servers.overlays.find(({ failure }) => failure)?.failure;
    // A read that failed without failing any item may have left something out of the plan.
    if (unread && !items.some(({ error }) => error)) throw unread;
    return [...this.#ownResults(next, pools), ...this.#errors.values(), ...items];
  }

  async #forecastPools(): Promise<Map<string, PoolForecast>> {
    const forecasts = new Map<string, PoolForecast>();
    for (const next of tenantsIn(this.#files)) {
      const now = this.#present.objects.get(idOf(next)) as Tenant | undefined;
      if (now?.spec.pools)
        forecasts.set(idOf(next), await forecastPools(now, next, this.#present, this.#nextInput, this.#options));
    }
    return forecasts;
  }

  #ownResults({ objects, touched }: NextCluster, pools: Map<string, PoolForecast>): Result[] {
    const standalone = storesIn(objects).filter((store) => !parentOf(store));
    return [...tenantsIn(objects), ...standalone]
      .filter((object) => touched.has(idOf(object)))
      .map((object) => {
        const { changes = [], refusal, unknown } = pools.get(idOf(object)) ?? {};
        const note = isPaused(object)
          ? { reason: 'Paused', message: `nothing is done while it is ${PAUSED_MESSAGE}` }
          : undefined;
        return ownResult(object.kind, keyOf(object), {
          changes: [...ownChanges(this.#present.objects.get(idOf(object)), object), ...changes],
          error: refusal ?? unknown,
          note,
        });
      })
      .filter(({ changes, error, note }) => changes.length > 0 || (error ?? note));
  }

  /** The items that the files declare or remove, and any others that the change affects. */
  #due({ objects, touched }: NextCluster): Item[] {
    const changesStore = (item: Item): boolean =>
      !equal(storeOf(item, objects)?.spec, storeOf(item, this.#present.objects)?.spec);
    const readsFiles = (item: Item): boolean =>
      this.#files.has(`Namespace /${item.metadata.namespace}`) ||
      inputsOf(item).some(({ kind, name }) => inputIn(this.#files, item.metadata.namespace, kind, name));
    // The worker of this version may treat any item differently from the worker that runs now.
    const isUpgraded = (item: Item): boolean => {
      const store = storeOf(item, this.#present.objects);
      return store?.status !== undefined && touched.has(idOf(store)) && store.status.workerVersion !== VERSION;
    };
    return itemsIn(objects).filter(
      (item) => touched.has(idOf(item)) || changesStore(item) || readsFiles(item) || isUpgraded(item),
    );
  }

  #hasPools(store: ObjectStore, objects: Objects): boolean {
    return (objects.get(parentOf(store) ?? '') as Tenant | undefined)?.spec.pools !== undefined;
  }

  /** Whether the store's pools are new, so that no server runs yet. */
  #awaitsServers(store: ObjectStore, { objects }: NextCluster): boolean {
    return this.#hasPools(store, objects) && !this.#hasPools(store, this.#present.objects);
  }

  async #open(next: NextCluster): Promise<Map<string, OpenStore>> {
    const needed = new Set(this.#due(next).map(storeKeyOf));
    const stores = storesIn(next.objects).filter(
      (store) => needed.has(keyOf(store)) && !this.#awaitsServers(store, next),
    );
    if (this.#options.endpoint && new Set(stores.map(({ spec }) => spec.endpoint)).size > 1)
      throw new UserError(`--endpoint is for one server, and the change reaches ${stores.map(keyOf).join(', ')}`);
    // Running pools still have the root key, and the scheme, that they were started with.
    const running = (store: ObjectStore): ObjectStore | undefined =>
      this.#hasPools(store, next.objects)
        ? (this.#present.objects.get(idOf(store)) as ObjectStore | undefined)
        : undefined;
    for (const now of stores.flatMap((store) => running(store) ?? []))
      await this.#openEach([now], this.#present.input, next.objects);
    return this.#openEach(stores, this.#nextInput, next.objects, running);
  }

  async #openEach(
    stores: ObjectStore[],
    input: FindInput,
    objects: Objects,
    reachedAs?: (store: ObjectStore) => ObjectStore | undefined,
  ): Promise<Map<string, OpenStore>> {
    const open = new Map<string, OpenStore>();
    for (const store of stores) {
      const inputs = inputsFrom(input)(store.metadata.namespace);
      const items = itemsIn(objects).filter((item) => storeKeyOf(item) === keyOf(store));
      try {
        open.set(keyOf(store), await this.#servers.open(store, items, inputs, reachedAs?.(store)));
      } catch (error) {
        this.#errors.set(keyOf(store), storeResult(keyOf(store), withPortForwardAdvice(error), inputs.secrets));
      }
    }
    return open;
  }

  #environment(objects: Objects, stores: Map<string, OpenStore>, input: FindInput): Environment {
    const { parallelism } = this.#options;
    const namespace = (name: string | undefined): KubeObject | undefined => objects.get(`Namespace /${name}`);
    const secretsOf = (item: Item): ConnectionSecrets => this.#present.secrets.of(item);
    const inputsIn = inputsFrom(withSecretsToCome(input, itemsIn(objects)));
    const unopenedStore = (key: string): ObjectStore | undefined =>
      objects.get(`ObjectStore ${key}`) as ObjectStore | undefined;
    return { settleMs: 0, stores, unopenedStore, parallelism, namespace, secretsOf, inputsIn };
  }

  async #recall(open: Map<string, OpenStore>): Promise<Map<string, string>> {
    const { objects, input } = this.#present;
    const opened = storesIn(objects).filter((store) => open.has(keyOf(store)));
    const stores = await this.#openEach(opened, input, objects);
    for (const overlay of this.#servers.overlays) overlay.assumesKeys = true;
    const unknown = await recall(this.#present, this.#files, this.#environment(objects, stores, input));
    for (const overlay of this.#servers.overlays) {
      overlay.assumesKeys = false;
      overlay.forgetWrites();
    }
    return unknown;
  }

  /** The results of an item that is not to be rehearsed, which has none if its store's error stands for it. */
  #withoutRehearsal(item: Item, next: NextCluster, unknown: Map<string, string>): Result[] | undefined {
    const [store, refusal] = [storeOf(item, next.objects), next.refused.get(idOf(item))];
    const failing = (reason: string, message: string): Result[] => [resultFor(item, { error: { reason, message } })];
    if (refusal) return failing('Immutable', refusal);
    if (store && this.#awaitsServers(store, next))
      return [resultFor(item, { changes: [{ action: 'create', field: 'all of it, once the servers run' }] })];
    if (this.#errors.has(storeKeyOf(item))) return [];
    if (!store && !this.#isLive)
      return failing(
        'WaitingForStore',
        `ObjectStore ${storeKeyOf(item)} is not in the files: add it, or use --cluster`,
      );
    const why = unknown.get(idOf(item));
    return why === undefined ? undefined : failing('Unknown', `what it has on the server cannot be told: ${why}`);
  }

  #resultsOf(outcome: ItemOutcome, { objects, touched }: NextCluster): Result[] {
    const id = idOf(outcome.item);
    const now = this.#present.objects.get(id) as Item | undefined;
    const store = storeOf(outcome.item, objects);
    // An earlier revision may never have been applied, so what it declares need not have vanished.
    const ignored = this.#isLive ? [] : ['BucketVanished'];
    const result = itemResult(now, outcome, ignored, store !== undefined && !isStoreClosing(store));
    if (isClaimed(outcome.item) && isLeaving(outcome.item) && result.error?.reason === 'InUse') {
      const message = `bucket ${(now as Bucket | undefined)?.status?.bucketName} holds objects, and so stays. Its key ends`;
      return [{ ...result, error: undefined, note: { reason: 'LeftBehind', message } }];
    }
    if (touched.has(id) || ['KubernetesRefused', 'KubernetesUnavailable'].includes(result.error?.reason ?? ''))
      return [result];
    const isAffected = result.changes.length > 0 || outcome.item.status?.reason !== now?.status?.reason;
    // Someone else's resource that comes to fail is an effect of the change, and no error in it.
    return isAffected ? [{ ...result, error: undefined, note: result.error ?? result.note }] : [];
  }

  /** `unknown`: by id, why it cannot be told what an item has on its server. */
  async #rehearse(next: NextCluster, stores: Map<string, OpenStore>, unknown: Map<string, string>): Promise<Result[]> {
    const due = this.#due(next).map((item) => ({ item, results: this.#withoutRehearsal(item, next, unknown) }));
    const host = new MemoryHost(itemsIn(next.objects), this.#environment(next.objects, stores, this.#nextInput));
    const outcomes = await host.settle(due.filter(({ results }) => !results).map(({ item }) => item));
    return [
      ...due.flatMap(({ results = [] }) => results),
      ...outcomes.filter(({ item }) => !unknown.has(idOf(item))).flatMap((outcome) => this.#resultsOf(outcome, next)),
    ];
  }
}
