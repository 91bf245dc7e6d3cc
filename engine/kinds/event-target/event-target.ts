import type { Backend } from '../../../backends/contract/backend.ts';
import { type EventTargetFacts, HIDDEN } from '../../../backends/contract/events.ts';
import { permanent } from '../../../failures/failure.ts';
import {
  EVENT_TARGET_TYPES,
  typeOf,
  urlOf,
  type EventTarget,
  type EventTargetSpec,
  type EventTargetStatus,
} from '../../../schemas/kinds/event-target/event-target.ts';
import { secretsInAddress } from '../../../schemas/values/url-secrets.ts';
import type { Reconciler } from '../../loop/reconciler.ts';
import type { Context } from '../../loop/context.ts';
import { deletion, refuse, type Plan } from '../../loop/action.ts';
import type { Survey } from '../../store/survey.ts';
import { eventTargetsOf } from './api.ts';
import { isInPlace, planTarget, type DesiredTarget, type ObservedTarget } from './plan.ts';
import { credentialsIn, entryOf, SECRET_FIELD, valuesOf } from './values.ts';
import { defined } from '../../../schemas/values/json.ts';

/** Uptime is in whole seconds. */
const UPTIME_STEP_MS = 1000;

/** An adopted target keeps the queue that it has, and RustFS refuses one for MQTT's "at most once". */
function withQueue(spec: EventTargetSpec, queueDir: string | undefined): EventTargetSpec {
  return queueDir && !spec.adopt && spec.mqtt?.qos !== 0 ? { queueDir, ...spec } : spec;
}

async function resolve(item: EventTarget, { backend, inputs, mode, store }: Context): Promise<DesiredTarget> {
  const spec = withQueue(item.spec, store.spec.servers?.queueDir);
  eventTargetsOf(backend);
  const { name, credsSecret, adopt, allowRestart = false } = spec;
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
  };
}

async function observe(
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

async function bucketThatNames(name: string, { buckets, settings }: Backend): Promise<string | undefined> {
  for (const bucket of await buckets.list()) {
    if ((await settings.notifications?.read(bucket))?.some(({ target }) => target === name)) return bucket;
  }
  return undefined;
}

async function planRemoval({ spec, status }: EventTarget, { backend }: Context): Promise<Plan<EventTargetStatus>> {
  const [api, target] = [eventTargetsOf(backend), { name: spec.name, type: typeOf(spec) }];
  const actual = (await api.list(true)).find(({ name, type }) => name === target.name && type === target.type);
  // A target that was saved and never loaded is in no list.
  const isThere = actual ? !actual.isFixed : status?.savedAt !== undefined;
  if (!isThere || api.restarts?.wasRemoved(target)) return { actions: [] };
  // The servers would remove it, and leave the notification pointing at nothing.
  const bucket = await bucketThatNames(spec.name, backend);
  if (bucket) return refuse(permanent('InUse', `a notification of bucket ${bucket} still names it`));
  return { actions: [deletion(`event target ${spec.name}`, () => api.remove(target))] };
}

function whyLeftOut({ name, type, enabled, isFixed }: EventTargetFacts, all: EventTargetFacts[]): string | undefined {
  if (isFixed) return "the server's variables define it";
  if (!enabled) return 'it is turned off';
  if (!EVENT_TARGET_TYPES.some((known) => known === type)) return `no field expresses the type ${type}`;
  return all.filter((other) => other.name === name).length > 1
    ? 'a target of another type has the same name'
    : undefined;
}

function surveyTarget(target: EventTargetFacts, all: EventTargetFacts[], survey: Survey): object[] {
  const { name, values, others } = target;
  const why = whyLeftOut(target, all);
  const unexpressed = Object.keys(others).join(', ');
  if (why ?? unexpressed) survey.leaveOut('EventTarget', name, why ?? `its ${unexpressed}`, why !== undefined);
  if (why) return [];
  if (!(values.token ?? values.password)) return survey.entry('EventTarget', entryOf(target));
  const { token, username, password } = values;
  const secret = [token, password].includes(HIDDEN) ? undefined : defined(token ? { token } : { username, password });
  return survey.entryWithSecret('EventTarget', entryOf(target), secret as Record<string, string> | undefined);
}

export const eventTargetReconciler: Reconciler<EventTarget, EventTargetStatus, DesiredTarget, ObservedTarget> = {
  forTeams: 'closed',
  resolve,
  observe,
  plan: planTarget,
  // Buckets can name a target that is down, or whose change has yet to load.
  isUsable: ({ loaded }) => loaded === true,

  async survey(survey) {
    const all = (await survey.backend.eventTargets?.list(true)) ?? [];
    return all.toSorted((a, b) => (a.name < b.name ? -1 : 1)).flatMap((target) => surveyTarget(target, all, survey));
  },

  ownership: {
    claim: ({ name }) => ({ name }),
    namesOf: ({ spec }) => [spec.name],
    inherit: ({ managed }, ours) => ({ ...ours, owned: true, managed }),
  },

  removal: {
    toRemove: ({ spec }) => (spec.deletionPolicy === 'Delete' ? `event target ${spec.name}` : undefined),
    plan: planRemoval,
  },
};
