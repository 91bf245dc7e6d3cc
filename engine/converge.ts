import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import equal from 'fast-deep-equal';
import { defined, stableJson } from '../schemas/json.ts';
import type { Resource } from '../schemas/resource.ts';
import type { ItemStatus } from '../schemas/status.ts';
import { asFailure, permanent, transient, type Failure } from '../failures/failure.ts';
import type { Action, Claim, Context, Notice, Plan, Reconciler } from './reconciler.ts';

/** What the loop needs from whoever runs it. */
export interface Runner {
  /** Runs `work` unless another resource has the better claim. */
  withClaim(claim: Claim, work: () => Promise<void>): Promise<void>;
  /** Must be durable when it returns. */
  saveIntent(status: ItemStatus): Promise<void>;
  announce(notice: Notice): Promise<void>;
  /** Throws if writing is no longer allowed. */
  beforeWrite(): Promise<void>;
  /** How long a write gets to show up before it counts as dropped. */
  settleMs: number;
}

export interface Outcome {
  /** What to remember. Phase and conditions are the caller's to add. */
  status: ItemStatus;
  actions: Action<ItemStatus>[];
  failure?: Failure;
}

type Item = Resource<unknown, ItemStatus>;
type AnyAction = Action<ItemStatus>;

export const SETTLE_MS = 250;
const MOST_ROUNDS = 8;

function droppedFailure(dropped: AnyAction[]): Failure {
  const fields = dropped.map((action) => action.field).join(' and ');
  const kept = stableJson(dropped[0]?.before);
  return permanent(
    'SettingDropped',
    `the server accepted ${fields} but did not keep all of it: remove what it lacks. It kept: ${kept}`,
  );
}

/** One item, brought to its spec: observe, plan, write, and read back until nothing is left to do. */
class Convergence {
  status: ItemStatus;
  readonly done: AnyAction[] = [];
  readonly #item: Item;
  readonly #context: Context;
  readonly #runner: Runner;
  #saved: ItemStatus;

  constructor(item: Item, context: Context, runner: Runner) {
    this.status = this.#saved = item.status ?? {};
    this.#item = item;
    this.#context = context;
    this.#runner = runner;
  }

  async run(reconciler: Reconciler, desired: unknown): Promise<void> {
    for (let round = 0, waited = false; round < MOST_ROUNDS; round++) {
      const plan = reconciler.plan(desired, await reconciler.observe(desired, this.status, this.#context), this.status);
      this.#remember(plan.facts);
      const ineffective = plan.actions.filter((action) =>
        this.done.some((done) => done.field === action.field && equal(done.after, action.after)),
      );
      if (ineffective.length > 0 && !waited) {
        waited = true;
        await sleep(this.#runner.settleMs);
        continue;
      }
      const invisible = ineffective.find((action) => !action.droppable);
      if (invisible)
        throw (
          plan.obstacle ??
          transient('Progressing', `the server accepted the change to ${invisible.field}, but does not show it yet`)
        );

      const dropped = plan.actions.filter((action) => ineffective.includes(action) || this.#wasDropped(action));
      const digests = dropped.map((action): [string, string] => [action.field, this.#digest(action)]);
      this.#remember({ dropped: dropped.length > 0 ? Object.fromEntries(digests) : undefined });
      const actions = plan.actions.filter((action) => !dropped.includes(action));
      if (plan.notice) await this.#runner.announce(plan.notice);
      if (actions.length > 0) await this.#write({ ...plan, actions });
      else if (plan.obstacle) throw plan.obstacle;
      else if (dropped.length > 0) throw droppedFailure(dropped);
      else return;
    }
    throw transient('Progressing', 'the server keeps changing while it is being set up');
  }

  #remember(fields: Partial<ItemStatus> | undefined): void {
    if (fields) this.status = defined({ ...this.status, ...fields });
  }

  /** Covers what was sent and what was kept, so that a change to either sends it again. */
  #digest({ before, after }: AnyAction): string {
    return createHash('sha256')
      .update(stableJson([this.#item.metadata.generation, before, after]))
      .digest('hex')
      .slice(0, 16);
  }

  #wasDropped(action: AnyAction): boolean {
    const digest = this.status.dropped?.[action.field];
    return digest !== undefined && digest === this.#digest(action);
  }

  #manage(known: string[] | undefined, actions: AnyAction[]): void {
    const managed = [...new Set([...(known ?? []), ...actions.flatMap((action) => action.manages ?? [])])].sort();
    this.#remember({ managed: managed.length > 0 ? managed : undefined });
  }

  async #write({ actions, intent }: Plan<ItemStatus>): Promise<void> {
    const before = this.status;
    this.#remember(intent);
    this.#manage(before.managed, actions);
    if (!equal(this.status, this.#saved)) await this.#runner.saveIntent((this.#saved = this.status));

    for (const [index, action] of actions.entries()) {
      try {
        await this.#runner.beforeWrite();
        await action.run(this.#context);
      } catch (error) {
        // What was refused, or never sent, is not ours. After a transient failure nobody knows, so it stays ours.
        const { severity, details } = asFailure(error);
        const refused = severity !== 'transient' && details.httpStatus !== undefined && !action.compound;
        if (refused && index === 0) this.status = before;
        else this.#manage(before.managed, actions.slice(0, refused ? index : index + 1));
        throw error;
      }
      this.#remember(action.record);
      this.done.push(action);
    }
  }
}

export async function converge(reconciler: Reconciler, item: Item, context: Context, runner: Runner): Promise<Outcome> {
  const convergence = new Convergence(item, context, runner);
  let failure: Failure | undefined;
  try {
    const desired = await reconciler.resolve(item, context);
    await runner.withClaim(reconciler.claim(desired, convergence.status), () => convergence.run(reconciler, desired));
  } catch (error) {
    failure = asFailure(error);
  }
  return { status: convergence.status, actions: convergence.done, failure };
}

/** The actions that `converge` would start with. Writes nothing. */
export async function preview(reconciler: Reconciler, item: Item, context: Context): Promise<Outcome> {
  const status = item.status ?? {};
  try {
    const desired = await reconciler.resolve(item, context);
    const { actions, obstacle } = reconciler.plan(desired, await reconciler.observe(desired, status, context), status);
    return { status, actions, failure: obstacle };
  } catch (error) {
    return { status, actions: [], failure: asFailure(error) };
  }
}
