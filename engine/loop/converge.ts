import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual as equal } from 'node:util';
import { asFailure, together, transient, type Failure } from '../../failures/failure.ts';
import { defined } from '../../schemas/values/json.ts';
import type { ItemStatus } from '../../schemas/status.ts';
import { Attempts } from './attempts.ts';
import type { Claim, Reconciler } from './reconciler.ts';
import type { Context } from './context.ts';
import { isQuiet, labelOf, type AnyAction, type ItemEvent, type Plan } from './action.ts';
import { withWarnings } from './warnings.ts';
import { sparingTiers } from '../keys/of-tiers/tier-keys.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import type { Backend } from '../../backends/contract/backend.ts';
import { distinctSorted, unlessEmpty } from '../../schemas/values/lists.ts';

/** What the loop needs from whoever runs it. */
export interface Runner {
  /** Runs `work` unless another resource has the better claim. It gets the status of a deleted one that has the name. */
  withClaim(claim: Claim, work: (predecessor?: ItemStatus) => Promise<void>): Promise<void>;
  /** Must be durable when it returns. `isClosing`: a write that protects comes next. */
  saveIntent(status: ItemStatus, isClosing: boolean): Promise<void>;
  recordEvent(event: ItemEvent): Promise<void>;
  /** Throws if writing is no longer allowed. */
  beforeWrite(): Promise<void>;
  /** Told that the server was read, and a plan made. */
  planned?(): void;
  performed?(action: AnyAction, isConfirmed: boolean): void;
  /** The same server as it was a while ago, which is enough to see that nothing is to be done. */
  inBulk?: Backend;
  /** The reconcile ends after its first writes, and a later reconcile reads those back. */
  onlyWrites?: boolean;
  /** How long a write gets to show up before it counts as lost. */
  settleMs: number;
}

export interface Outcome extends Pick<Plan<ItemStatus>, 'advisory' | 'recheckAt'> {
  /** What to remember. Phase and conditions are the caller's to add. */
  status: ItemStatus;
  actions: AnyAction[];
  /** Writes that ended in an error, and may have taken effect. */
  unconfirmed?: AnyAction[];
  failure?: Failure;
}

export const SETTLE_MS = 250;
const MOST_ROUNDS = 16;

function withIntent(status: ItemStatus, { intent, manages = [] }: AnyAction): ItemStatus {
  const managed = distinctSorted([...(status.managed ?? []), ...manages]);
  return defined({ ...status, ...intent, managed: unlessEmpty(managed) });
}

/** A write may have taken effect after a transient failure, and after "busy", which RustFS also says of a saved change. */
function mayHaveHappened({ compound }: AnyAction, { severity, details }: Failure): boolean {
  const wasBusy = severity === 'stale' && details.mayBeBusy === true;
  return compound === true || severity === 'transient' || wasBusy || details.httpStatus === undefined;
}

/** Once the server matches, a write whose reply was an error, and that was not needed again, has taken effect. */
export function changesMade({ actions, unconfirmed = [], failure }: Omit<Outcome, 'status'>): AnyAction[] {
  if (failure) return actions;
  const nameOf = ({ verb, id }: AnyAction): string => `${verb} ${id}`;
  const landed = new Map(unconfirmed.map((action) => [nameOf(action), action]));
  for (const action of actions) landed.delete(nameOf(action));
  return [...landed.values(), ...actions];
}

function removalEvent(action: AnyAction, isCertain: boolean): ItemEvent | undefined {
  if (isQuiet(action)) return undefined;
  const did = isCertain ? '' : 'may have ';
  if (action.revokes) return { type: 'Normal', reason: 'KeyRevoked', message: `${did}revoked ${action.revokes}` };
  if (action.verb !== 'delete' || action.category === 'inCluster') return undefined;
  return { type: 'Normal', reason: 'Deleted', message: `${did}deleted ${labelOf(action)}` };
}

/** Follows plans for one item: look, write, and read back until nothing more can be done. */
export class Convergence {
  status: ItemStatus;
  readonly done: AnyAction[] = [];
  readonly unconfirmed: AnyAction[] = [];
  lastPlan: Plan<ItemStatus> | undefined;
  readonly #context: Context;
  readonly #runner: Runner;
  readonly #attempts: Attempts;
  #saved: ItemStatus;
  /** After a Retry-After, only writes that protect are still sent. */
  #askedToWait: Failure | undefined;

  constructor({ status = {}, metadata }: Item, context: Context, runner: Runner) {
    this.status = this.#saved = status;
    this.#context = context;
    this.#runner = runner;
    this.#attempts = new Attempts(metadata.generation, status.dropped);
  }

  /** Resolves to all that stands in the way at the end. */
  async follow(look: (status: ItemStatus) => Promise<Plan<ItemStatus>>): Promise<Failure | undefined> {
    try {
      return await this.#rounds(look);
    } catch (error) {
      return together([...this.#attempts.failures, asFailure(error)]);
    }
  }

  async #rounds(look: (status: ItemStatus) => Promise<Plan<ItemStatus>>): Promise<Failure | undefined> {
    for (let round = 0, waited = false; round < MOST_ROUNDS; round++) {
      const plan = (this.lastPlan = await look(this.status));
      this.#runner.planned?.();
      if (plan.event) await this.#runner.recordEvent(plan.event);
      this.status = defined({ ...this.status, ...plan.facts });
      const unseen = this.#attempts.choose(plan).actions.filter((action) => this.#attempts.wasSent(action));
      if (unseen.length > 0 && !waited) {
        waited = true;
        await sleep(this.#runner.settleMs);
        continue;
      }
      for (const action of unseen) this.#attempts.didNotShow(action, plan.obstacle);

      const { actions, failures, dropped } = this.#attempts.choose(plan);
      this.status = defined({ ...this.status, dropped });
      if (actions.length === 0) return together([plan.obstacle, ...failures]);
      await this.#write(actions);
      if (this.#runner.onlyWrites) throw transient('Progressing', 'its changes are still to be read back');
      waited = false;
    }
    throw transient('Progressing', 'the server keeps changing while it is being set up');
  }

  /** The intents of actions that are still to come are saved, but become part of `status` only as each is sent. */
  async #save(toCome: AnyAction[]): Promise<void> {
    const outcomes = this.#context.mode.isOneRun ? toCome.map(({ outcome }) => outcome) : [];
    const foreseen = outcomes.reduce<ItemStatus>((all, outcome) => ({ ...all, ...outcome }), this.status);
    const status = toCome.reduce(withIntent, foreseen);
    const isClosing = toCome.some(({ protects }) => protects);
    if (!equal(status, this.#saved)) await this.#runner.saveIntent((this.#saved = status), isClosing);
  }

  async #write(actions: AnyAction[]): Promise<void> {
    // Saving would show the item as Pending, each time.
    if (!actions.every(isQuiet)) await this.#save(actions);
    const lacking = new Set<string>();
    for (const [index, action] of actions.entries()) {
      if (this.#askedToWait && !action.protects) continue;
      const isPossible = !action.needs?.some((id) => lacking.has(id));
      if (!isPossible || !(await this.#send(action))) lacking.add(action.id);
      else if (action.checkpoint) await this.#save(actions.slice(index + 1));
    }
    if (this.#askedToWait) throw this.#askedToWait;
  }

  /** Resolves to whether it succeeded. */
  async #send(action: AnyAction): Promise<boolean> {
    await this.#runner.beforeWrite();
    const { record, failure } = await action.run(this.#context).then(
      (record) => ({ record, failure: undefined }),
      (error: unknown) => ({ record: undefined, failure: asFailure(error) }),
    );
    if (failure) this.#attempts.failed(action, failure);
    else {
      this.#attempts.succeeded(action);
      this.done.push(action);
      this.#runner.performed?.(action, true);
      if (action.event) await this.#runner.recordEvent(action.event);
    }
    if (!failure || mayHaveHappened(action, failure)) {
      if (failure) {
        this.unconfirmed.push(action);
        this.#runner.performed?.(action, false);
      }
      this.status = defined({ ...withIntent(this.status, action), ...record });
      const event = failure?.reason === 'InUse' ? undefined : removalEvent(action, !failure);
      if (event) await this.#runner.recordEvent(event);
    }
    if (failure?.details.retryAfterMs !== undefined) this.#askedToWait = failure;
    return !failure;
  }
}

/**
 * The plan, if a read of the whole store shows that all is as the status has it. That read may be old, so anything else,
 * and a failure too, is left to a fresh one.
 */
async function planAtRest(
  look: (status: ItemStatus, context: Context) => Promise<Plan<ItemStatus>>,
  status: ItemStatus,
  context: Context,
  inBulk: Backend | undefined,
): Promise<Plan<ItemStatus> | undefined> {
  const plan = inBulk && (await look(status, { ...context, backend: inBulk }).catch(() => undefined));
  if (!plan || plan.actions.length > 0 || plan.obstacle || plan.event) return undefined;
  // One run of `apply` takes its export after its writes.
  if (context.mode.isOneRun) return plan;
  const isAsItWas = (plan.advisory?.reason ?? 'Reconciled') === status.reason;
  return isAsItWas && equal(defined({ ...status, ...plan.facts }), defined(status)) ? plan : undefined;
}

/** `refusal`: why the spec may not be applied now. Access is still closed. */
export async function converge(
  reconciler: Reconciler,
  item: Item,
  context: Context,
  runner: Runner,
  refusal?: Failure,
): Promise<Outcome> {
  const convergence = new Convergence(item, context, runner);
  const failures: (Failure | undefined)[] = [];
  const bringTo = (desired: unknown): Promise<void> =>
    runner.withClaim(reconciler.ownership.claim(desired, convergence.status), async (predecessor) => {
      if (predecessor)
        convergence.status = reconciler.ownership.inherit?.(predecessor, convergence.status) ?? convergence.status;
      const look = async (status: ItemStatus, through: Context = context): Promise<Plan<ItemStatus>> => {
        const planned = reconciler.plan(desired, await reconciler.observe(desired, status, through), status);
        const plan = await sparingTiers(planned, reconciler.ownership.keysIn?.(status) ?? [], context);
        return { ...plan, advisory: withWarnings(plan.advisory, item, context.inputs) };
      };
      const atRest = await planAtRest(look, convergence.status, context, runner.inBulk);
      failures.push(await convergence.follow(atRest ? () => Promise.resolve(atRest) : look));
    });
  try {
    if (refusal) throw refusal;
    await bringTo(await reconciler.resolve(item, context));
  } catch (error) {
    failures.push(asFailure(error));
    const closing = await reconciler.resolveClosing?.(item, context);
    if (closing) await bringTo(closing).catch((cause: unknown) => failures.push(asFailure(cause)));
  }
  const { advisory, recheckAt } = convergence.lastPlan ?? {};
  const { status, done: actions, unconfirmed } = convergence;
  return { status, actions, unconfirmed, failure: together(failures), advisory, recheckAt };
}
