import assert from 'node:assert/strict';
import { connect } from '../../backends/connect.ts';
import { GraceClock } from '../../engine/loop/grace-clock.ts';
import { Inputs } from '../../engine/loop/inputs.ts';
import { indexTermsOf } from '../../engine/relations/item-index.ts';
import { reconcilerOf } from '../../engine/kinds/reconcilers.ts';
import { Relations } from '../../engine/relations/relations.ts';
import { reconcileItem } from '../../engine/loop/reconcile-item.ts';
import { serversOf } from '../../engine/store/server-memory.ts';
import { ServerSession } from '../../engine/store/server-session.ts';
import { FINALIZER, idOf } from '../../schemas/resource.ts';
import { FakeRustfs } from '../support/fakes/rustfs.ts';
import { MARKER, resource } from '../support/manifests.ts';
import { Network } from './network.ts';
import { handleOf, handlesOf } from '../../engine/relations/order.ts';
import { Accountant } from '../../engine/keys/accounting/accountant.ts';
import { Ledger } from '../../engine/keys/accounting/ledger.ts';
import { TierRecords } from '../../engine/keys/accounting/tier-records.ts';
import { permissionFor } from '../../engine/tenancy/sharing.ts';
import { isStoreClosing } from '../../schemas/kinds/object-store/object-store.ts';
import { resourceOf } from '../../engine/keys/accounting/holdings.ts';

export const REMOTE = 'https://remote.example.com';
export const STORE_REF = { name: 'prod', namespace: 'storage' };
export const ENDPOINTS = { first: 'http://first', alias: 'http://alias', second: 'http://second' };

const asStored = (value) => JSON.parse(JSON.stringify(value));

/** The worker's own engine and RustFS client, between a cluster and two servers that are all in memory. */
export class Simulation {
  servers = [new FakeRustfs(), new FakeRustfs()];
  remote = {
    secrets: [`${MARKER}-remote-1`, `${MARKER}-remote-2`],
    buckets: new Map(['cold', 'replica', 'second'].map((name) => [name, { objects: new Map() }])),
  };
  store = resource('ObjectStore', 'storage', 'prod', {
    backend: 'rustfs',
    endpoint: ENDPOINTS.first,
    credsSecret: { name: 'root' },
  });
  /** By name, as are Secrets. */
  items = new Map();
  secrets = new Map();
  /** By `namespace/name`. */
  connectionSecrets = new Map();
  /** Namespaces that are being deleted. */
  terminating = new Set();
  /** Every write that reached a server, with the item that sent it. */
  writes = [];
  /** Those that a count of keys sent. */
  countWrites = [];
  events = [];
  /** Every action that succeeded, with the item that it was for. */
  performed = [];
  grace = new GraceClock(Infinity);
  /** The items that the worker's caches lack, as while it starts. */
  unseen = new Set();
  /** What the store's status has of another cluster with this one's id. */
  duplicateOf = undefined;
  #generatedKeys = new Set();
  #serial = 0;

  /** `takeoverMs`: it keeps a heartbeat. `beside`: another cluster, whose servers it shares. */
  constructor(random, { uid = 'first', takeoverMs, beside, ...cluster } = {}) {
    Object.assign(this, { uid, takeoverMs, clusterId: 'prod', ...cluster });
    if (beside) Object.assign(this, { servers: beside.servers, remote: beside.remote });
    const [first, second] = this.servers;
    second.keys = first.keys;
    for (const server of this.servers) server.admin.remotes.set(REMOTE, this.remote);
    // Nothing here copies buckets from one server to the other.
    this.store.metadata.annotations = { 'tenantry.dev/start-empty': 'true' };
    this.network = new Network(random);
    this.network.servers.set(ENDPOINTS.first, first).set(ENDPOINTS.alias, first).set(ENDPOINTS.second, second);
    this.editStore({});
  }

  /** The one that the store leads to. */
  get server() {
    return this.network.servers.get(this.store.spec.endpoint);
  }

  editStore(change) {
    const { metadata, spec } = this.store;
    this.store = asStored({
      ...this.store,
      metadata: { ...metadata, generation: ++this.#serial },
      spec: { ...spec, ...change },
    });
    if (change.endpoint || !this.session) this.restart();
  }

  /** The worker forgets all that it has not stored. */
  restart() {
    const { accesskey, secretkey } = this.server.keys;
    const rootKeys = async () => ({ accessKey: accesskey, secretKey: secretkey });
    const backend = connect(this.store.spec, { transport: this.network.transport, rootKeys }, 0);
    const ofKind = (kind) => this.#seen().filter((item) => item.kind === kind);
    const index = {
      claiming: (kind, name) =>
        ofKind(kind).filter((item) => reconcilerOf(item).ownership.namesOf(item).includes(name)),
      withKeyring: (kind, keyring) => ofKind(kind).filter(({ status }) => status?.keyring === keyring),
      onStore: ofKind,
      inAllShards: async (kind, term) => ofKind(kind).filter((item) => !term || indexTermsOf(item).includes(term)),
      following: () => [],
      inNamespace: (kind, namespace) => ofKind(kind).filter(({ metadata }) => metadata.namespace === namespace),
      referredTo: (near, kind, reference) =>
        ofKind(kind).filter((item) => handlesOf(item).includes(handleOf(near, kind, reference))),
      named: (kind, key) => ofKind(kind).find(({ metadata }) => `${metadata.namespace}/${metadata.name}` === key),
      anyToRemove: (kind) => ofKind(kind).some(({ metadata }) => metadata.finalizers?.length),
      store: () => this.store,
      inputsIn: () => this.#inputs(),
    };
    this.session = new ServerSession(backend, this.#identity(), undefined, 0);
    this.relations = new Relations(index, () => undefined);
    this.ledger = new Ledger(backend.records, 'storage/prod', this.clusterId, this.uid);
    this.tierRecords = new TierRecords(backend.records);
    this.accountant = new Accountant(0);
    this.withStrayKeys = new Set();
  }

  #seen() {
    return [...this.items.values()].filter(({ metadata }) => !this.unseen.has(metadata.name));
  }

  #refresh(kind, key) {
    for (const [name, item] of this.items)
      if (item.kind === kind && (key ?? `/${name}`).endsWith(`/${name}`)) this.unseen.delete(name);
    return true;
  }

  #identity() {
    const { clusterId, uid, takeoverMs } = this;
    const memory = {
      holder: () => this.duplicateOf,
      hasSeen: () => false,
      mayTakeOverFrom: (holder) => this.store.metadata.annotations['tenantry.dev/take-over'] === holder,
      remember: (holder) => (this.duplicateOf = holder),
    };
    return clusterId && takeoverMs ? { clusterId, uid, takeoverMs, memory } : undefined;
  }

  /** The worker's count of the store's keys. */
  async countKeys(faultRate) {
    const { network, session } = this;
    network.begin(faultRate);
    network.onWrite = (line) => this.countWrites.push(line);
    const all = () => structuredClone([...this.items.values()]);
    const items = () => structuredClone(this.#seen()).filter(({ spec }) => spec.storeRef.name === STORE_REF.name);
    const count = async () => {
      const serverId = await session.enter();
      return this.accountant.count({
        ...{ backend: session.backend, ledger: this.ledger, clusterId: this.clusterId, serverId, items },
        itemOf: (entry) => items().find((item) => idOf(item) === resourceOf(entry)),
        otherItems: () => [],
        fetchItems: async (kind, isWanted) =>
          this.#refresh(kind) && all().filter((item) => item.kind === kind && isWanted(item)),
        store: this.store,
        permissionOf: (name) => permissionFor(this.store, name, {}),
        watches: () => true,
        isStoreGoing: async () => isStoreClosing(this.store) || this.terminating.has('storage'),
        tiers: (keys) => this.relations.tiersBehind(this.store, undefined, keys),
        beforeWrite: () => session.beforeWrite(serverId),
        closed: async () => void this.events.push({ type: 'Warning', reason: 'OrphanedKeys' }),
      });
    };
    const account = await count().catch((error) => {
      if (faultRate === 0) throw error;
    });
    this.withStrayKeys = new Set(account?.withStrayKeys.map(({ metadata }) => metadata.name));
    if (network.crashed) this.restart();
    return account;
  }

  apply(kind, namespace, name, spec) {
    const { metadata, status } = this.items.get(name) ?? {};
    if (metadata?.deletionTimestamp || this.terminating.has(namespace)) return;
    const item = resource(kind, namespace, name, { name, storeRef: STORE_REF, ...spec });
    const birth = {
      uid: `uid-${this.uid === 'first' ? '' : this.uid}${++this.#serial}`,
      creationTimestamp: new Date(this.#serial * 1000).toISOString(),
    };
    item.metadata = { ...item.metadata, ...birth, ...metadata, generation: (metadata?.generation ?? 0) + 1 };
    if (!['Bucket', 'AccessKey'].includes(kind)) item.spec.storeRef = { name: STORE_REF.name };
    this.items.set(name, asStored({ ...item, status }));
  }

  /** As Kubernetes does: a finalizer holds the resource. */
  delete(name) {
    const { metadata } = this.items.get(name) ?? {};
    if (metadata?.finalizers?.length) metadata.deletionTimestamp ??= new Date().toISOString();
    else this.items.delete(name);
  }

  async checkStore() {
    this.network.begin(0);
    this.network.onWrite = () => undefined;
    const serverId = await this.session.check();
    const servers = serversOf(this.store, serverId);
    const tiers = await this.tierRecords.update(this.store, serverId, (store) => this.relations.tiersBehind(store));
    this.store.status = asStored({
      phase: 'Ready',
      observedGeneration: this.store.metadata.generation,
      ...servers,
      tiers,
    });
  }

  /** Resolves to what kept the item from being Ready. */
  async reconcile(name, faultRate) {
    const { network } = this;
    const item = structuredClone(this.items.get(name));
    network.begin(faultRate);
    network.onWrite = (line, { status }) => this.writes.push({ line, item, succeeded: status < 300 });
    const seenEvents = this.events.length;
    const failure = await reconcileItem(this.#hostOf(item)).catch((error) => {
      if (!network.crashed) throw error;
    });
    for (const { reason, stack } of failure?.parts ?? []) assert.notEqual(reason, 'InternalError', stack);
    this.#assertNoLeak([this.items.get(name)?.status, this.events.slice(seenEvents)]);
    if (network.crashed) this.restart();
    return failure;
  }

  #assertNoLeak(shown) {
    for (const [accessKey, { secretKey }] of [...this.server.admin.users, ...this.server.admin.accounts])
      if (accessKey.startsWith('tnt.')) this.#generatedKeys.add(secretKey);
    const text = JSON.stringify(shown);
    for (const value of [MARKER, ...this.#generatedKeys]) assert.ok(!text.includes(value), `a secret is in ${text}`);
  }

  #inputs() {
    return new Inputs(async (_kind, name) => this.secrets.get(name));
  }

  #hostOf(item) {
    const { name, generation } = item.metadata;
    const stored = this.items.get(name);
    const durably = async (effect) => void this.network.step(effect);
    return {
      item,
      store: this.store,
      namespace: (of) => ({
        metadata: { name: of, uid: this.uid, deletionTimestamp: this.terminating.has(of) ? 'now' : undefined },
      }),
      recheckAt: (time) => (this.recheckAt = time),
      clusterId: this.clusterId,
      refresh: async (kind, key) => this.#refresh(kind, key),
      inputs: this.#inputs(),
      relations: this.relations,
      grace: this.grace,
      connectionSecrets: this.#connectionSecretsOf(item, durably),
      settleMs: 0,
      hasStrayKeys: this.withStrayKeys.has(name),
      ledgerOf: () => this.ledger,
      open: async () => this.session,
      setFinalizer: (wanted) =>
        durably(() => {
          stored.metadata.finalizers = wanted ? [FINALIZER] : [];
          if (stored.metadata.deletionTimestamp) this.delete(name);
        }),
      publish: (status, verdict, conditions) =>
        durably(
          () => (stored.status = asStored({ ...status, ...verdict, conditions, observedGeneration: generation })),
        ),
      recordEvent: (event) => durably(() => this.events.push({ ...event, name })),
      performed: (action, isConfirmed) => isConfirmed && this.performed.push({ item, action }),
      queueEvent: (event) => this.events.push({ ...event, name }),
    };
  }

  #connectionSecretsOf({ metadata: { namespace, name: bucket, uid } }, durably) {
    const all = this.connectionSecrets;
    function ownerOf(found) {
      if (!found.uid) return 'nobody';
      if (found.bucket !== bucket) return 'other';
      return found.uid === uid ? 'us' : 'earlier';
    }
    return {
      async read(name) {
        const found = all.get(`${namespace}/${name}`);
        return found && { owner: ownerOf(found), data: found.data };
      },
      write: (name, data) => durably(() => all.set(`${namespace}/${name}`, { bucket, uid, data })),
      remove: (name) => durably(() => all.delete(`${namespace}/${name}`)),
    };
  }
}
