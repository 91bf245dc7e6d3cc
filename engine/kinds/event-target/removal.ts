import type { Backend } from '../../../backends/contract/backend.ts';
import type { TargetName } from '../../../backends/contract/events.ts';
import { permanent } from '../../../failures/failure.ts';
import { typeOf, type EventTarget, type EventTargetStatus } from '../../../schemas/kinds/event-target/event-target.ts';
import { deletion, refuse, type Plan } from '../../loop/action.ts';
import type { Context } from '../../loop/context.ts';
import { auditTargetsOf, eventTargetsOf } from './api.ts';
import { endingAudit } from './audit-log.ts';
import { ownsForEvents } from './plan.ts';

/** A target that buckets can name, and that is to go. */
export interface LeavingTarget extends TargetName {
  /** A bucket whose notification names it. */
  namedBy: string | undefined;
}

const NO_TARGET_FOR_EVENTS: EventTargetStatus = {
  loaded: undefined,
  sent: undefined,
  managed: undefined,
  savedAt: undefined,
  restarted: undefined,
};

async function bucketThatNames(name: string, { buckets, settings }: Backend): Promise<string | undefined> {
  for (const bucket of await buckets.list()) {
    if ((await settings.notifications?.read(bucket))?.some(({ target }) => target === name)) return bucket;
  }
  return undefined;
}

/** Undefined if the server has no such target for events, or if that is not ours. */
export async function observeLeaving(
  { name, type }: TargetName,
  status: EventTargetStatus,
  backend: Backend,
): Promise<LeavingTarget | undefined> {
  if (!ownsForEvents(status)) return undefined;
  const api = eventTargetsOf(backend);
  const actual = (await api.list(true)).find((one) => one.name === name && one.type === type);
  // A target that was saved and never loaded is in no list.
  const isThere = actual ? !actual.isFixed : status.savedAt !== undefined;
  if (!isThere || api.restarts?.wasRemoved({ name, type })) return undefined;
  return { name, type, namedBy: await bucketThatNames(name, backend) };
}

export function planLeaving(leaving: LeavingTarget | undefined): Plan<EventTargetStatus> {
  if (!leaving) return { actions: [], facts: NO_TARGET_FOR_EVENTS };
  const { name, type, namedBy } = leaving;
  // The servers would remove it, and leave the notification pointing at nothing.
  if (namedBy) return refuse(permanent('InUse', `a notification of bucket ${namedBy} still names it`));
  const remove = async ({ backend }: Context): Promise<EventTargetStatus> => {
    await eventTargetsOf(backend).remove({ name, type });
    return NO_TARGET_FOR_EVENTS;
  };
  return { actions: [deletion(`event target ${name}`, remove)] };
}

export async function planRemoval(item: EventTarget, { backend }: Context): Promise<Plan<EventTargetStatus>> {
  const { spec, status = {} } = item;
  const leaving = await observeLeaving({ name: spec.name, type: typeOf(spec) }, status, backend);
  if (leaving) return planLeaving(leaving);
  if (!status.audit) return { actions: [] };
  const target = { name: spec.name, type: status.audit.type };
  const all = await auditTargetsOf(backend).list(true);
  const isThere = all.some(({ name, type, isFixed }) => name === target.name && type === target.type && !isFixed);
  return { actions: isThere ? [endingAudit(target, status)] : [] };
}
