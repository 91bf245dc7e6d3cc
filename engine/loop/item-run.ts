import { asFailure, Failure, together } from '../../failures/failure.ts';
import { isInStoreNamespace, storeKeyOf } from '../../schemas/kinds/definitions.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import type { Reason } from '../../schemas/reasons/reasons.ts';
import { condition, verdict, type Condition, type ItemStatus, type Verdict } from '../../schemas/status.ts';
import { entriesOf } from '../keys/accounting/ledger.ts';
import type { Declarer } from '../keys/accounting/other-clusters.ts';
import type { Runner } from './converge.ts';
import type { ItemHost } from './item-host.ts';
import { needsFinalizer, reconcilerOf, teamRulesOf } from '../kinds/reconcilers.ts';
import type { Reconciler } from './reconciler.ts';
import { permissionFor, type Permission } from '../tenancy/sharing.ts';
import type { Context } from './context.ts';
import type { Advisory } from './action.ts';
import type { Held } from '../tenancy/team-rules.ts';
import { ServerMemory } from '../store/server-memory.ts';
import {
  allotmentFor,
  countsAgainst,
  heldByAll,
  newDemands,
  overLimit,
  raisedAllotments,
  withDefaults,
  type Allotments,
} from '../tenancy/allotment.ts';
import { asList } from '../../schemas/values/json.ts';
import { shorten } from '../../schemas/validation/limits.ts';
import type { Backend } from '../../backends/contract/backend.ts';
import { platformFix } from '../../schemas/reasons/platform-fixes.ts';
import { RemovalNotes } from '../store/removal-notes.ts';
import { readyStore } from './admission.ts';
import { keyOf, namespaceOf } from '../../schemas/resource.ts';
import { ledgerFor } from '../keys/accounting/item-ledger.ts';

const ABOUT_THE_STORE: Reason[] = ['Unreachable', 'UntrustedCertificate', 'InvalidCredentials'];
const RECONCILED = verdict('Ready', 'Reconciled', 'the server matches the spec');
const WRITING = verdict('Pending', 'Progressing', 'changing the server');

const ACCESS_CLOSED = 'AccessClosed';

export interface OpenRun {
  context: Context;
  runner: Runner;
  memory: ServerMemory;
}

/** What reconciling an item and deleting it share: the way to its server, and the only way to its status. */
export class ItemRun {
  readonly host: ItemHost;
  readonly item: Item;
  readonly reconciler: Reconciler;
  hasSaved = false;
  #hasPlanned = false;
  #allotments: Allotments;
  /** The condition that an item has while a change that protects has failed. */
  #notClosed: Condition | undefined;

  constructor(host: ItemHost) {
    this.host = host;
    this.item = withDefaults(host.item, host.store);
    const { allotted, allottedBy, allottedElsewhere } = host.item.status ?? {};
    this.#allotments = { allotted, allottedBy, allottedElsewhere };
    this.#notClosed = host.item.status?.conditions?.find(({ type }) => type === ACCESS_CLOSED);
    this.reconciler = reconcilerOf(host.item);
  }

  permissionOf(store: ObjectStore, namespace: string | undefined = this.item.metadata.namespace): Permission {
    return permissionFor(store, namespace, this.host.namespace(namespace));
  }

  /** Takes the item's share of its namespace's limits, or resolves to why it cannot have that. */
  async allot(store: ObjectStore): Promise<Failure | undefined> {
    const { item, host } = this;
    if (isInStoreNamespace(item)) return undefined;
    const demands = newDemands(item, store.spec.sharing?.limits);
    if (demands.length === 0) return void (this.#allotments = raisedAllotments(item));
    return host.relations.withNeighbours(item, async (neighbours) => {
      const others = neighbours.map((other) => withDefaults(other, store));
      const isSummed = demands.some((demand) => demand.isSummed);
      const held = isSummed ? await this.#heldOnServer(store, others).catch(asFailure) : undefined;
      const refusal = held instanceof Failure ? held : overLimit(item, demands, others, held);
      if (refusal) return refusal;
      this.#allotments = raisedAllotments(item);
      // Saved under the lock, so that the namespace's next item counts this allotment.
      await this.#publish(item.status ?? {}, WRITING);
      return undefined;
    });
  }

  async #heldOnServer(store: ObjectStore, neighbours: Item[]): Promise<Held | undefined> {
    const { item, host } = this;
    const rules = teamRulesOf(item);
    if (!rules.heldOnServer) return undefined;
    const session = await host.open(readyStore(item, store));
    const lookup = host.relations.lookup(keyOf(store), session.backend);
    const here = neighbours.filter((other) => storeKeyOf(other) === keyOf(store) && countsAgainst(other, keyOf(store)));
    return rules.heldOnServer(item, here, {
      allotted: (other, limit) => heldByAll([other], limit, keyOf(store)),
      backend: session.backend,
      limits: store.spec.sharing?.limits ?? {},
      retained: async () => (await host.ledgerOf?.(session).retainedIn(namespaceOf(item), lookup)) ?? [],
    });
  }

  /** As far as it is known before a call to the server. */
  contextOn(store: ObjectStore, backend: Backend): Context {
    const { item, host } = this;
    return {
      store,
      backend,
      permission: this.permissionOf(store),
      mode: host.mode ?? {},
      cluster: {
        id: host.clusterId,
        uid: host.namespace('kube-system')?.metadata.uid,
        permissionOf: (namespace) => this.permissionOf(store, namespace),
        checkSts: host.checkSts,
      },
      neighbours: { ...host.relations.neighboursOf(item), refresh: host.refresh },
      tiers: host.relations.tiersBehind(store, item),
      inputs: host.inputs,
      connectionSecrets: host.connectionSecrets,
      removalNotes: new RemovalNotes(backend),
    };
  }

  /** Throws if the store cannot be reached, or another cluster holds it. */
  async open(store: ObjectStore): Promise<OpenRun> {
    const { item, host } = this;
    const session = await host.open(store);
    const serverId = await session.enter();
    const memoryOf = (status: ItemStatus | undefined): ServerMemory =>
      new ServerMemory(status, this.reconciler, store, serverId);
    const applied = await host.statusFromApply?.(session, serverId);
    const memory = memoryOf(applied ?? item.status);
    const ledger = host.ledgerOf?.(session);
    const context: Context = {
      ...this.contextOn(store, session.backend),
      server: { id: serverId, isAnother: memory.hasMoved },
      ledger: ledger && ledgerFor(item, ledger, session.backend, host.hasStrayKeys),
    };
    const runner: Runner = {
      withClaim: (claim, work) =>
        host.relations.withClaim(item, claim, (predecessor) => {
          const { status } = memoryOf(predecessor?.status);
          return work(status.owned ? status : undefined);
        }),
      saveIntent: async (status, isClosing) => {
        if (needsFinalizer({ ...item, status })) await host.setFinalizer(true);
        await this.#publish(memory.toStore(status), this.#standingFailure() ?? WRITING);
        const noting = ledger && session.beforeWrite(serverId).then(() => ledger.note({ ...item, status }, store));
        // The next count of keys adds what is missing.
        await (isClosing ? noting?.catch(() => undefined) : noting);
      },
      recordEvent: (event) => host.recordEvent(event),
      beforeWrite: async () => {
        await host.beforeWrite?.();
        await session.beforeWrite(serverId);
      },
      planned: () => (this.#hasPlanned = true),
      performed: (action, isConfirmed) => host.performed?.(action, isConfirmed),
      inBulk: host.inBulk?.(session, serverId),
      settleMs: host.settleMs,
      onlyWrites: host.onlyWrites,
    };
    return { context, runner, memory };
  }

  /** For what was taken over without a write, and so without an intent. If this fails, the next count of keys adds it. */
  async noteTakenOver(status: ItemStatus, store: ObjectStore): Promise<void> {
    if (!status.owned || this.item.status?.owned) return;
    const session = await this.host.open(store);
    const ledger = this.host.ledgerOf?.(session);
    const noting = ledger && session.enter().then(() => ledger.note({ ...this.item, status }, store));
    await noting?.catch(() => undefined);
  }

  /** Takes out of the ledger the access that would be ended if the resource were found gone. */
  async forgetAccess(store: ObjectStore): Promise<void> {
    const session = await this.host.open(store);
    await session.enter();
    await this.host.ledgerOf?.(session).forgetAccessOf(this.item, store);
  }

  /** Resolves to the other clusters that declare the item too. If there are any, our counts of keys end its access after theirs. */
  async leaveToOtherClusters(store: ObjectStore, runner: Runner): Promise<Declarer[]> {
    const session = await this.host.open(store);
    const ledger = this.host.ledgerOf?.(session);
    const entries = entriesOf(this.item, store);
    const declarers = (await ledger?.declarersOf([...entries.values()], session.backend)) ?? [];
    for (const [name, entry] of declarers.length > 0 ? entries : []) {
      await runner.beforeWrite();
      await ledger?.letGo(name, entry);
    }
    return declarers;
  }

  /** The failure as the item's namespace may read it: with no secret, and nothing of another namespace's store. */
  explain(failure: Failure): Verdict {
    const isOutsider = !isInStoreNamespace(this.item);
    const parts = failure.parts.map((part) => {
      const { severity, reason, message, details } = part;
      const isOfStoreInputs = details.ofStore === 'inputs';
      if (isOutsider && (isOfStoreInputs || ABOUT_THE_STORE.includes(reason))) {
        const hidden = `ObjectStore ${storeKeyOf(this.item)} cannot be used now: its own status says why`;
        return new Failure(severity, reason, hidden, { ofStore: 'state' });
      }
      // Its path is one in the store's spec, and not in the item's.
      return isOfStoreInputs ? new Failure(severity, reason, message, { missing: details.missing }) : part;
    });
    const state = (together(parts) ?? failure).toVerdict(this.host.inputs.secrets);
    const saysWhomToAsk = parts.some(({ details }) => details.fixBy);
    const fix = isOutsider && !saysWhomToAsk && platformFix(state.reason, state.cause);
    return fix ? { ...state, message: `${state.message}. ${fix}` } : state;
  }

  /** `preface` is our own text. */
  conclude(status: ItemStatus, end: Failure | Advisory | undefined, preface = ''): Promise<void> {
    const state = end instanceof Failure ? this.explain(end) : { ...RECONCILED, ...end };
    this.#noteExposure(end instanceof Failure ? end : undefined);
    if (this.#allotments.allotted && !(end instanceof Failure)) this.#allotments.allotted = allotmentFor(this.item);
    return this.#publish(status, { ...state, message: preface + state.message });
  }

  /** Whether one of its keys may be due to end or to lose rights, which only a look at the server would tell. */
  #mayOweClosing(failure: Failure): boolean {
    const { metadata, status = {} } = this.item;
    const keys = this.reconciler.ownership.keysIn?.(status) ?? [];
    const isEdited = metadata.deletionTimestamp !== undefined || status.observedGeneration !== metadata.generation;
    const isRefused = failure.parts.some(({ reason }) => reason === 'NotShared');
    return keys.length > 1 || (keys.length > 0 && (isEdited || isRefused || this.#notClosed !== undefined));
  }

  /** Access that could not be closed gets a Warning of its own, because the status may go on showing another failure. */
  #noteExposure(failure: Failure | undefined): void {
    const mayOwe = failure !== undefined && this.#mayOweClosing(failure);
    const stoppedAll = ({ details }: Failure): boolean =>
      details.httpStatus !== undefined && details.holdsUp === undefined;
    const exposes = (part: Failure): boolean =>
      part.severity !== 'stale' && (part.details.leavesExposed ?? (mayOwe && stoppedAll(part)));
    const exposing = together(failure?.parts.filter(exposes) ?? []);
    // Only a look at the server shows that nothing is owed any more.
    if (!exposing && (this.#hasPlanned || !failure)) this.#notClosed = undefined;
    if (!exposing) return;
    const message = shorten(`keys or rules that should have ended may still work: ${this.explain(exposing).message}`);
    if (!this.#notClosed) this.host.queueEvent({ type: 'Warning', reason: 'NotClosed', message });
    this.#notClosed = condition(ACCESS_CLOSED, false, 'NotClosed', message);
  }

  /** A failure stays in the status while it is being retried, so that the status does not flicker. */
  #standingFailure(): Verdict | undefined {
    const { phase = 'Ready', reason = '', message = '', cause, observedGeneration } = this.item.status ?? {};
    return phase === 'Pending' && observedGeneration === this.item.metadata.generation
      ? { phase, reason, message, cause }
      : undefined;
  }

  #publish(remembered: ItemStatus, state: Verdict): Promise<void> {
    this.hasSaved = true;
    const status = {
      ...remembered,
      cause: undefined,
      ...this.#allotments,
      inputs: this.host.inputs.versions,
    };
    const { conditions = [], fields } = this.reconciler.describe?.(status, state, this.host.clusterId) ?? {};
    return this.host.publish({ ...status, ...fields }, state, [...conditions, ...asList(this.#notClosed)]);
  }
}
