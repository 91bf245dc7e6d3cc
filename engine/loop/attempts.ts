import { isDeepStrictEqual as equal } from 'node:util';
import { permanent, transient, type Failure } from '../../failures/failure.ts';
import { stableJson } from '../../schemas/values/json.ts';
import type { ItemStatus } from '../../schemas/status.ts';
import { holdingUp, labelOf, type AnyAction, type Plan } from './action.ts';
import { digestOf } from '../../schemas/values/digest.ts';
import { isWaiting } from '../../schemas/reasons/reasons.ts';

/** A write that was acknowledged and does not show may have been lost, so it is sent once more. */
const MOST_SENDS = 2;

const identityOf = ({ verb, id, after }: AnyAction): string => stableJson([verb === 'delete', id, after]);

/** The server said no to this very write, so that another may fare better. */
const isRefusal = ({ severity, reason }: Failure): boolean => severity === 'permanent' || isWaiting(reason);

function droppedFailure(action: AnyAction): Failure {
  return permanent(
    'SettingDropped',
    `the server accepted ${labelOf(action)} but did not keep all of it: remove what it lacks. It kept: ${stableJson(action.before)}`,
  );
}

/** What to do about a plan, given how its actions have fared. */
export interface Choice {
  /** The writes that protect come first. */
  actions: AnyAction[];
  failures: Failure[];
  dropped: ItemStatus['dropped'];
}

/** How each write of one convergence has fared. One that fails holds back only those that need it. */
export class Attempts {
  readonly #sent = new Map<string, { before: unknown; times: number }>();
  readonly #failed = new Map<string, Failure>();
  readonly #dropped: Set<string>;
  readonly #generation: number | undefined;

  constructor(generation: number | undefined, dropped: ItemStatus['dropped'] = {}) {
    this.#generation = generation;
    this.#dropped = new Set(Object.values(dropped));
  }

  get failures(): Failure[] {
    return [...this.#failed.values()];
  }

  wasSent(action: AnyAction): boolean {
    return this.#sent.has(identityOf(action));
  }

  succeeded(action: AnyAction): void {
    const { before, times } = this.#sent.get(identityOf(action)) ?? { before: action.before, times: 0 };
    this.#sent.set(identityOf(action), { before, times: times + 1 });
  }

  failed(action: AnyAction, failure: Failure): void {
    const leavesExposed = failure.details.leavesExposed ?? action.protects;
    this.#failed.set(identityOf(action), holdingUp(action, failure).with({ leavesExposed }));
  }

  /** For an action that was sent and is still needed. Unless this gives it up, it is sent again. */
  didNotShow(action: AnyAction, obstacle: Failure | undefined): void {
    const { droppable, protects } = action;
    const { before, times = 0 } = this.#sent.get(identityOf(action)) ?? {};
    if ((droppable || protects) && times < MOST_SENDS) return;
    const keptPart = !equal(before, action.before);
    if (droppable && (keptPart || !protects)) this.#dropped.add(this.#digest(action));
    else {
      const unseen = transient(
        'Progressing',
        `the server accepted the change to ${labelOf(action)}, but does not show it yet`,
      );
      this.failed(action, protects ? unseen : (obstacle ?? unseen));
    }
  }

  choose({ actions, obstacle }: Plan<ItemStatus>): Choice {
    const choice: Choice = { actions: [], failures: [], dropped: undefined };
    const lacking = new Set(obstacle?.parts.map(({ details }) => details.holdsUp));
    const consider = (action: AnyAction): void => {
      const isDropped = this.#dropped.size > 0 && this.#dropped.has(this.#digest(action));
      const failure = isDropped ? droppedFailure(action) : this.#failed.get(identityOf(action));
      if (!failure && !action.needs?.some((id) => lacking.has(id))) return void choice.actions.push(action);
      lacking.add(action.id);
      if (failure) choice.failures.push(failure);
      if (isDropped) choice.dropped = { ...choice.dropped, [labelOf(action)]: this.#digest(action) };
      if (action.otherwise && (!failure || isRefusal(failure))) consider(action.otherwise);
    };
    actions.forEach(consider);
    const goesFirst = ({ protects, needs = [] }: AnyAction): boolean =>
      protects === true && !choice.actions.some(({ id }) => needs.includes(id));
    return { ...choice, actions: choice.actions.toSorted((a, b) => Number(goesFirst(b)) - Number(goesFirst(a))) };
  }

  /**
   * Covers what was sent and what was kept, so that a change to either sends it again. So does any edit, unless the
   * write protects: sent again, that would change nothing, which for such a write counts as lost.
   */
  #digest({ before, after, protects }: AnyAction): string {
    return digestOf([protects ? null : this.#generation, before, after]);
  }
}
