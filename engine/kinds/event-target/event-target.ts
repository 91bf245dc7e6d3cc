import type { EventTargetFacts } from '../../../backends/contract/events.ts';
import { together } from '../../../failures/failure.ts';
import {
  typeOf,
  urlOf,
  type EventTarget,
  type EventTargetSpec,
  type EventTargetStatus,
} from '../../../schemas/kinds/event-target/event-target.ts';
import { secretsInAddress } from '../../../schemas/values/url-secrets.ts';
import type { Reconciler } from '../../loop/reconciler.ts';
import type { Context } from '../../loop/context.ts';
import type { Advisory, Plan } from '../../loop/action.ts';
import { eventTargetsOf } from './api.ts';
import { demandAuditLog, observeAudit, planAudit, type ObservedAudit } from './audit-log.ts';
import { observeLeaving, planLeaving, planRemoval, type LeavingTarget } from './removal.ts';
import { surveyTargets } from './survey.ts';
import { isInPlace, planTarget, type DesiredTarget, type ObservedTarget } from './plan.ts';
import { credentialsIn, SECRET_FIELD, valuesOf } from './values.ts';

interface Observed {
  events: ObservedTarget | undefined;
  /** The target for events, once it is to be for the audit log alone. */
  leaving: LeavingTarget | undefined;
  audit: ObservedAudit | undefined;
}

const ONLY_AUDIT_YET: Advisory = {
  reason: 'RestartNeeded',
  message:
    'it gets the audit log. Buckets can name it once the server is restarted: if none is to, set notifications: false',
};

/** Uptime is in whole seconds. */
const UPTIME_STEP_MS = 1000;

/** An adopted target keeps the queue that it has, and RustFS refuses one for MQTT's "at most once". */
function withQueue(spec: EventTargetSpec, queueDir: string | undefined): EventTargetSpec {
  return queueDir && !spec.adopt && spec.mqtt?.qos !== 0 ? { queueDir, ...spec } : spec;
}

async function resolve(item: EventTarget, { backend, inputs, mode, store }: Context): Promise<DesiredTarget> {
  const spec = withQueue(item.spec, store.spec.servers?.queueDir);
  eventTargetsOf(backend);
  const { name, credsSecret, adopt, allowRestart = false, auditLog } = spec;
  if (auditLog) demandAuditLog(typeOf(spec), backend);
  inputs.secrets.push(...secretsInAddress(urlOf(spec) ?? ''));
  const secret = credsSecret && (await inputs.read('Secret', credsSecret.name, SECRET_FIELD));
  return {
    name,
    type: typeOf(spec),
    values: { ...valuesOf(spec), ...(secret && credentialsIn(secret, spec, inputs)) },
    digest: inputs.digestOf([valuesOf(spec), credsSecret, secret?.metadata.uid, secret?.metadata.resourceVersion]),
    adopt: Boolean(adopt || mode.adopts),
    adoptsAsShown: mode.isOneRun && mode.adopts,
    allowRestart,
    auditLog,
    isAuditOnly: spec.notifications === false,
  };
}

async function observeForEvents(
  desired: DesiredTarget,
  status: EventTargetStatus,
  { backend }: Context,
): Promise<ObservedTarget> {
  const api = eventTargetsOf(backend);
  const named = async (fresh: boolean): Promise<EventTargetFacts[]> =>
    (await api.list(fresh)).filter(({ name }) => name === desired.name);
  // A shared listing can only confirm that all is well. Anything that leads to a write is read afresh.
  const recent = status.sent === desired.digest ? await named(false) : [];
  const targets = isInPlace(desired, recent[0], status) ? recent : await named(true);
  const observed = { targets, loadsAtStart: api.restarts !== undefined };
  if (targets[0] && isInPlace(desired, targets[0], status))
    return { ...observed, whyDown: await api.whyDown(targets[0]) };
  if (!status.savedAt || !api.restarts) return observed;
  const sinceSavedMs = Date.now() - Date.parse(status.savedAt);
  return { ...observed, hasRestarted: (await api.restarts.uptimeMs()) + UPTIME_STEP_MS < sinceSavedMs };
}

function plan(desired: DesiredTarget, observed: Observed, status: EventTargetStatus): Plan<EventTargetStatus> {
  const forEvents = observed.events ? planTarget(desired, observed.events, status) : planLeaving(observed.leaving);
  if (!observed.audit) return forEvents;
  const forAudit = planAudit(desired, observed.audit, status);
  // A new target that gets the audit log is of use before a restart lets buckets name it.
  const isOfUse =
    desired.auditLog && forEvents.obstacle?.reason === 'RestartNeeded' && !observed.events?.targets.length;
  return {
    actions: [...forAudit.actions, ...forEvents.actions],
    facts: { ...forEvents.facts, ...forAudit.facts },
    obstacle: together([forAudit.obstacle, isOfUse ? undefined : forEvents.obstacle]),
    advisory: isOfUse ? ONLY_AUDIT_YET : undefined,
  };
}

export const eventTargetReconciler: Reconciler<EventTarget, EventTargetStatus, DesiredTarget, Observed> = {
  forTeams: 'closed',
  resolve,
  observe: async (desired, status, context) => ({
    events: desired.isAuditOnly ? undefined : await observeForEvents(desired, status, context),
    leaving: desired.isAuditOnly ? await observeLeaving(desired, status, context.backend) : undefined,
    audit: await observeAudit(desired, status, context.backend),
  }),
  plan,
  // Buckets can name a target that is down, or whose change has yet to load.
  isUsable: ({ loaded }) => loaded === true,

  survey: surveyTargets,

  ownership: {
    claim: ({ name }) => ({ name }),
    namesOf: ({ spec }) => [spec.name],
    inherit: ({ managed, audit }, ours) => ({ ...ours, owned: true, managed, audit }),
  },

  removal: {
    toRemove: ({ spec }) => (spec.deletionPolicy === 'Delete' ? `event target ${spec.name}` : undefined),
    plan: planRemoval,
  },
};
