import {
  HIDDEN,
  type EventTargetChange,
  type EventTargetFacts,
  type TargetValues,
} from '../../../backends/contract/events.ts';
import { permanent, transient, type Failure } from '../../../failures/failure.ts';
import type { EventTargetStatus } from '../../../schemas/kinds/event-target/event-target.ts';
import { maskedAddress } from '../../../schemas/values/url-secrets.ts';
import { alreadyExists } from '../../loop/refusals.ts';
import { refuse, type Action, type Description, type Plan } from '../../loop/action.ts';
import { eventTargetsOf } from './api.ts';
import { ADDRESS_VALUES, addressesIn, SECRET_VALUES, withRemovedCleared } from './values.ts';

export interface DesiredTarget extends EventTargetChange {
  /** A digest of the fields and of the Secret's version. */
  digest: string;
  adopt: boolean;
  /** A target that shows all its values as declared is taken over without a write. */
  adoptsAsShown?: boolean;
  allowRestart: boolean;
  auditLog?: boolean;
  /** It is for the audit log alone. */
  isAuditOnly?: boolean;
}

export interface ObservedTarget {
  /** All that have the name, of any type. */
  targets: EventTargetFacts[];
  whyDown?: string;
  /** The server loads a change only when it starts. */
  loadsAtStart: boolean;
  /** It has started since it saved our change. */
  hasRestarted?: boolean;
}

/** A target for the audit log alone may have a namesake for events that was never ours. */
export const ownsForEvents = ({ owned, audit, sent, managed }: EventTargetStatus): boolean =>
  sent !== undefined || managed !== undefined || (owned === true && !audit);

export function differingFields(wanted: TargetValues, { values, enabled }: EventTargetFacts): string[] {
  const differs = ([field, value]: [string, string]): boolean =>
    values[field] === HIDDEN ? value === '' : (values[field] ?? '') !== value;
  return [
    ...(enabled ? [] : ['state']),
    ...Object.entries(wanted)
      .filter(differs)
      .map(([field]) => field),
  ];
}

export function isInPlace(
  desired: DesiredTarget,
  actual: EventTargetFacts | undefined,
  status: EventTargetStatus,
): boolean {
  return (
    actual?.type === desired.type &&
    differingFields(withRemovedCleared(desired.values, status.managed), actual).length === 0
  );
}

/** `marks` stand for a secret, and for the parts of an address that may hold one. */
function shown(values: TargetValues, fields: string[], marks: { secret: string; inAddress: string }): TargetValues {
  const show = (field: string, value: string): string => {
    if (SECRET_VALUES.includes(field)) return marks.secret;
    return ADDRESS_VALUES.includes(field)
      ? addressesIn(field, value)
          .map((one) => maskedAddress(one, marks.inAddress))
          .join(',')
      : value;
  };
  const set = fields.filter((field) => values[field]);
  return Object.fromEntries(set.map((field) => [field, show(field, values[field] ?? '')]));
}

/** A write of `values`, as far as people may see it. */
export function describedChange(values: TargetValues, actual: EventTargetFacts | undefined): Omit<Description, 'id'> {
  const fields = actual ? differingFields(values, actual) : Object.keys(values);
  const stateOf = (enabled: boolean): object => (actual?.enabled === false ? { enabled } : {});
  return {
    verb: actual ? 'update' : 'create',
    before: actual && {
      ...stateOf(false),
      ...shown(actual.values, fields, { secret: '(the old one)', inAddress: '(the old one)' }),
    },
    after: {
      ...stateOf(true),
      ...shown(values, fields, { secret: '(from the Secret)', inAddress: '(as in the spec)' }),
    },
  };
}

/** Even a target that looks right is sent once: the server may have saved another since it started. */
export function wasSent(
  desired: DesiredTarget,
  actual: EventTargetFacts | undefined,
  sent: string | undefined,
): boolean {
  if (sent !== undefined) return sent === desired.digest;
  return (
    desired.adoptsAsShown === true && Object.keys(desired.values).every((field) => actual?.values[field] !== HIDDEN)
  );
}

function writing(
  desired: DesiredTarget,
  actual: EventTargetFacts | undefined,
  observed: ObservedTarget,
  status: EventTargetStatus,
): Action<EventTargetStatus> {
  const { name, type, digest, allowRestart } = desired;
  const values = withRemovedCleared(desired.values, status.managed);
  const fields = actual ? differingFields(values, actual) : Object.keys(values);
  const loading = allowRestart ? 'every server restarts, to load it' : 'it has no effect until the server is restarted';
  return {
    ...describedChange(values, actual),
    id: type,
    category: status.sent === digest && !status.savedAt ? 'restoring' : undefined,
    risk: observed.loadsAtStart && fields.length > 0 ? loading : undefined,
    intent: { owned: true },
    manages: Object.keys(desired.values),
    outcome: { sent: '' },
    checkpoint: true,
    async run({ backend }) {
      await eventTargetsOf(backend).write({ name, type, values });
      const savedAt = observed.loadsAtStart ? new Date().toISOString() : undefined;
      return { sent: digest, savedAt, restarted: status.sent === digest ? status.restarted : undefined };
    },
  };
}

/** One restart for each change, so that a change that never loads cannot restart the server over and over. */
function planLoading({ allowRestart }: DesiredTarget, { restarted }: EventTargetStatus): Plan<EventTargetStatus> {
  if (allowRestart && !restarted) {
    const run: Action<EventTargetStatus>['run'] = async ({ backend }) => eventTargetsOf(backend).restarts?.restart();
    return { actions: [{ verb: 'update', id: 'restart', label: 'running server', intent: { restarted: true }, run }] };
  }
  const fix = restarted
    ? 'One restart did not load it: look at its log, and restart it'
    : 'Restart it (mc admin service restart), or set allowRestart: true';
  return refuse(
    transient('RestartNeeded', `the server has saved the target, and loads it only when it starts. ${fix}`),
  );
}

function whyNotOurs(
  desired: DesiredTarget,
  { targets }: ObservedTarget,
  status: EventTargetStatus,
): Failure | undefined {
  const { name, type, values, adopt } = desired;
  for (const target of targets) {
    if (target.isFixed)
      return permanent(
        'Protected',
        `the server's variables define ${name}: remove this entry. Buckets can name the target without it`,
      );
    if (target.type !== type)
      return permanent(
        'AlreadyExists',
        `the server's target ${name} is a ${target.type}, and a type cannot change: choose another name`,
      );
    const [field] = ownsForEvents(status) || adopt ? [] : differingFields(values, target);
    if (field) return alreadyExists(`event target ${name}`, `with another ${field}`);
  }
  return undefined;
}

export function planTarget(
  desired: DesiredTarget,
  observed: ObservedTarget,
  status: EventTargetStatus,
): Plan<EventTargetStatus> {
  const refusal = whyNotOurs(desired, observed, status);
  if (refusal) return refuse(refusal, { loaded: observed.targets.some(({ isFixed }) => isFixed) });
  const [actual] = observed.targets;
  const loaded = actual?.enabled ?? false;
  const isSent = wasSent(desired, actual, status.sent);
  if (isSent && isInPlace(desired, actual, status)) {
    const managed = Object.keys(desired.values).sort();
    const { whyDown } = observed;
    return {
      actions: [],
      facts: { owned: true, loaded, managed, sent: desired.digest, savedAt: undefined, restarted: undefined },
      obstacle: whyDown
        ? transient(
            'TargetDown',
            `the server cannot deliver to it (${whyDown}): start the target, or correct its address`,
          )
        : undefined,
    };
  }
  const isSaved = isSent && status.savedAt !== undefined && !observed.hasRestarted;
  const plan = isSaved ? planLoading(desired, status) : { actions: [writing(desired, actual, observed, status)] };
  return { ...plan, facts: { loaded } };
}
