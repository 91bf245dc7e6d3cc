// With `auditLog`, the server has the target a second time, as one for its audit log.
import type { Backend } from '../../../backends/contract/backend.ts';
import { unsupported } from '../../../backends/contract/capabilities.ts';
import type { EventTargetFacts, TargetName, TargetValues } from '../../../backends/contract/events.ts';
import { permanent, transient } from '../../../failures/failure.ts';
import type { EventTargetStatus } from '../../../schemas/kinds/event-target/event-target.ts';
import { refuse, type Action, type Plan } from '../../loop/action.ts';
import { alreadyExists } from '../../loop/refusals.ts';
import { auditTargetsOf } from './api.ts';
import { describedChange, differingFields, ownsForEvents, wasSent, type DesiredTarget } from './plan.ts';
import { withRemovedCleared } from './values.ts';

const AUDIT_LOG = 'auditLog';

export interface ObservedAudit {
  target: EventTargetFacts | undefined;
  /** What it should have, as this server stores it. */
  values: TargetValues;
  whyDown?: string;
}

export function demandAuditLog(type: DesiredTarget['type'], backend: Backend): void {
  if (!auditTargetsOf(backend).types.includes(type))
    throw unsupported(backend.capabilities, `an audit log to ${type}`, ['spec', AUDIT_LOG]);
}

const isInPlace = ({ target, values }: ObservedAudit): boolean =>
  target !== undefined && differingFields(values, target).length === 0;

/** Undefined, and with no call, unless the audit log is declared or was before. */
export async function observeAudit(
  desired: DesiredTarget,
  { audit }: EventTargetStatus,
  backend: Backend,
): Promise<ObservedAudit | undefined> {
  if (!desired.auditLog && !audit) return undefined;
  const api = auditTargetsOf(backend);
  // Until it has ended, the audit log goes to a target of the type that was sent.
  const sentType = audit?.type ?? desired.type;
  const look = async (fresh: boolean): Promise<ObservedAudit> => ({
    target: (await api.list(fresh)).find(({ name, type }) => name === desired.name && type === sentType),
    values: api.asStored(withRemovedCleared(desired.values, audit?.managed)),
  });
  const recent = desired.auditLog && audit?.sent === desired.digest ? await look(false) : undefined;
  const observed = recent && isInPlace(recent) ? recent : await look(true);
  const isWatched = desired.auditLog && isInPlace(observed);
  return { ...observed, whyDown: isWatched && observed.target ? await api.whyDown(observed.target) : undefined };
}

const withoutAudit = (status: EventTargetStatus): EventTargetStatus => ({
  audit: undefined,
  ...(!ownsForEvents(status) && { owned: undefined }),
});

export function endingAudit({ name, type }: TargetName, status: EventTargetStatus): Action<EventTargetStatus> {
  return {
    verb: 'delete',
    id: AUDIT_LOG,
    risk: `the audit log no longer goes to ${name}`,
    async run({ backend }) {
      await auditTargetsOf(backend).remove({ name, type });
      return withoutAudit(status);
    },
  };
}

function writing(
  desired: DesiredTarget,
  observed: ObservedAudit,
  status: EventTargetStatus,
): Action<EventTargetStatus> {
  const { name, type, digest } = desired;
  const { target, values } = observed;
  const managed = Object.keys(values).sort();
  return {
    ...describedChange(values, target),
    id: AUDIT_LOG,
    risk: target ? undefined : `${name} is told of every request to the server, with its key and its object's name`,
    category: status.audit?.sent === digest ? 'restoring' : undefined,
    intent: { owned: true, audit: { type, sent: '', managed } },
    checkpoint: true,
    compound: true,
    async run({ backend }) {
      await auditTargetsOf(backend).write({ name, type, values });
      return { audit: { type, sent: digest, managed } };
    },
  };
}

export function planAudit(
  desired: DesiredTarget,
  observed: ObservedAudit,
  status: EventTargetStatus,
): Plan<EventTargetStatus> {
  const { name, type, auditLog, adopt, digest } = desired;
  const { target, values, whyDown } = observed;
  const sentType = status.audit?.type ?? type;
  // It is sent even if the target is gone, since the other servers may not have been told of that.
  if (!auditLog)
    return target?.isFixed
      ? { actions: [], facts: withoutAudit(status) }
      : { actions: [endingAudit({ name, type: sentType }, status)] };
  if (target && sentType !== type)
    return refuse(
      permanent(
        'AlreadyExists',
        `the server's audit target ${name} is a ${sentType}, and a type cannot change: choose another name`,
      ),
    );
  if (target?.isFixed)
    return refuse(permanent('Protected', `the server's variables define the audit target ${name}: remove auditLog`));
  const [field] = target && !status.audit && !adopt ? differingFields(values, target) : [];
  if (field) return refuse(alreadyExists(`audit target ${name}`, `with another ${field}`));
  if (!isInPlace(observed) || !wasSent(desired, target, status.audit?.sent))
    return { actions: [writing(desired, observed, status)] };
  const message = `the server cannot deliver its audit log (${whyDown}): start the target, or correct its address or Secret`;
  return {
    actions: [],
    facts: { owned: true, audit: { type, sent: digest, managed: Object.keys(desired.values).sort() } },
    obstacle: whyDown ? transient('TargetDown', message) : undefined,
  };
}
