// What a kind's `plan` returns, and the loop carries out.
import type { Failure } from '../../failures/failure.ts';
import type { Reason } from '../../schemas/reasons/reasons.ts';
import type { ItemStatus } from '../../schemas/status.ts';
import type { AccessLoss } from '../keys/of-tiers/tier-keys.ts';
import type { Context } from './context.ts';

/** A Kubernetes Event on the item. */
export interface ItemEvent {
  type: 'Normal' | 'Warning';
  reason: Reason;
  message: string;
}

/** Something that people should know of an item that is Ready. It becomes the reason and message in the status. */
export interface Advisory {
  reason: Reason;
  message: string;
}

/** For a write that is neither asked for by an edit nor a repair of drift. */
export type Category =
  /** It changes a Secret, and not the server. */
  | 'inCluster'
  /** Time or an upgrade calls for it. */
  | 'expected'
  /** It puts back what someone else removed. That is drift, even though the status changes with it. */
  | 'restoring'
  /** It comes again and again, so it gets no Event, and no intent is saved for it. */
  | 'recurring'
  /** It changes only Tenantry's own records. It is treated as `recurring`, and plans leave it out. */
  | 'bookkeeping';

/** What people are told of a write, in plans and Events. None of it ever holds a secret. */
export interface Description {
  verb: 'create' | 'update' | 'delete';
  /** Names the write within its plan: a field of the spec, or `<what>/<which>`. Code decides by this, and never by the label. */
  id: string;
  /** What people read, if not the id. */
  label?: string;
  before?: unknown;
  after?: unknown;
  /** Why a reviewer should look twice. */
  risk?: string;
  /** The access key that it ends, in words. */
  revokes?: string;
  /** Recorded once the write has succeeded. */
  event?: ItemEvent;
  category?: Category;
}

/** What the status must remember of a write, so that a crash leaves nothing unaccounted for. */
interface Remembered<Status> {
  /** Saved before the write, and taken back if the write did not happen. */
  intent?: Partial<Status>;
  /** The entries that the intent adds to `status.managed`. */
  manages?: string[];
  /** What the status must say if the write succeeds and the run is then killed. `apply` saves it with the intent. */
  outcome?: Partial<Status>;
  /** The status is saved as soon as the write has succeeded. */
  checkpoint?: boolean;
}

/** One write. */
export interface Action<Status> extends Description, Remembered<Status> {
  /** It takes access away, or keeps objects from being deleted. Such writes go first, and are never given up. */
  protects?: boolean;
  /** The access that it ends. The write is held back while a tier needs that access. */
  ends?: AccessLoss;
  /** The ids of earlier writes and obstacles in the plan. The write is left out if one of them has failed or stands. */
  needs?: string[];
  /** What to write instead if this write is refused, or lacks what it needs. */
  otherwise?: Action<Status>;
  /** A server can accept this write and keep only part of it. */
  droppable?: boolean;
  /** It makes several calls, so a refusal does not prove that nothing took effect. */
  compound?: boolean;
  /** May resolve to what the status should remember from now on. */
  run(context: Context): Promise<Partial<Status> | void>;
}

export type AnyAction = Action<ItemStatus>;

export interface Plan<Status> {
  actions: Action<Status>[];
  /** What the observation proves. */
  facts?: Partial<Status>;
  /** What keeps the item from being Ready even after the actions. */
  obstacle?: Failure;
  /** Recorded before the first write. */
  event?: ItemEvent;
  advisory?: Advisory;
  /** When time alone will call for an action, in milliseconds since 1970. */
  recheckAt?: number;
}

export const labelOf = ({ id, label }: Description): string => label ?? id;

export const idsOf = (actions: Description[]): string[] => actions.map(({ id }) => id);

export const isQuiet = ({ category }: Description): boolean => category === 'recurring' || category === 'bookkeeping';

/** The failure, as what keeps that write from being made. */
export function holdingUp(action: Description, failure: Failure): Failure {
  return failure.with({ holdsUp: action.id, label: action.label });
}

export function refuse<Status>(obstacle: Failure, facts?: Partial<Status>): Plan<Status> {
  return { actions: [], obstacle, facts };
}

export const DELETION = 'deletion';

/** Takes a whole item off the server. */
export function deletion<Status>(what: string, run: Action<Status>['run']): Action<Status> {
  return { verb: 'delete', id: DELETION, label: what, risk: `${what} is deleted from the server`, run };
}
