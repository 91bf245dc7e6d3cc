import { permanent, together, transient, type Failure } from '../../failures/failure.ts';
import { defined } from '../../schemas/json.ts';
import { ROTATE_ANNOTATION, type KeyRecord, type KeyStatus } from '../../schemas/keys.ts';
import { LIMITS } from '../../schemas/limits.ts';
import type { Plan } from '../reconciler.ts';
import { DISABLED, disabledRemark, shouldBeEnabled } from '../switch.ts';
import {
  issuing,
  regranting,
  revocation,
  secretRemoval,
  secretUpdate,
  switching,
  tidying,
  type KeyAction,
} from './actions.ts';
import type { DesiredKey, GeneratedSecret } from './desired.ts';
import { overlapEnd, type ObservedKeys, type SeenKey } from './observe.ts';
import { secretData, templateObstacle } from './secret-data.ts';
import type { Keys } from '../../backends/backend.ts';

export interface KeyPlan extends Plan<KeyStatus> {
  /** Whether a key may exist, if that is known better than `status.managed` does. */
  isManaged?: boolean;
}

type Current = NonNullable<ObservedKeys['current']>;

export const recordOf = ({ accessKeyId, parent, brought, issuedAt, replacedAt }: KeyRecord): KeyRecord =>
  defined({ accessKeyId, parent, brought, issuedAt, replacedAt });

const recordsOf = (keys: KeyRecord[]): KeyRecord[] | undefined => (keys.length > 0 ? keys.map(recordOf) : undefined);

/** Gives a key that stays its grants, and disables it if it should be. Only the current one is ever enabled. */
export function upkeep(desired: DesiredKey, key: SeenKey, status: KeyStatus, isCurrent: boolean): KeyAction[] {
  const enabled = shouldBeEnabled(desired.disabled, status);
  const maySwitch = enabled === false || (enabled && isCurrent && !desired.onlyNarrows);
  const switches =
    maySwitch && key.found.enabled !== enabled
      ? [{ ...switching(desired, key, enabled), manages: enabled ? [] : [DISABLED] }]
      : [];
  return [...regranting(desired, key), ...switches];
}

function planNoKey(desired: DesiredKey, { others, hasSharedPolicy }: ObservedKeys, status: KeyStatus): KeyPlan {
  const revocations = others.map((key) => revocation(desired, key));
  const tidy = hasSharedPolicy && others.length === 0 ? [tidying(desired)] : [];
  const removal = status.connectionSecret ? [secretRemoval(status.connectionSecret)] : [];
  return {
    actions: [...revocations, ...tidy, ...removal],
    facts: { keys: recordsOf(others), ...(others.length === 0 && { issuing: undefined }) },
    isManaged: others.length > 0 || hasSharedPolicy,
  };
}

/** For when no key may be made or ended: those that are known to be ours keep to their grants, and strangers go. */
function planNarrowing(desired: DesiredKey, { current, others, at }: ObservedKeys, status: KeyStatus): KeyPlan {
  const narrow = { ...desired, onlyNarrows: true };
  const isOurs = (key: SeenKey): boolean =>
    key.issuedAt !== undefined ||
    key.brought === true ||
    (!status.keys && !status.issuing && status.connectionSecret !== undefined);
  const isOver = (key: SeenKey): boolean =>
    Boolean(current && desired.schedule && key.replacedAt) && overlapEnd(key, desired, at) <= at.getTime();
  const actions = [...(current ? [current] : []), ...others].flatMap((key) =>
    key === current || (isOurs(key) && !isOver(key)) ? upkeep(narrow, key, status, false) : revocation(desired, key),
  );
  return { actions, isManaged: actions.length > 0 || undefined };
}

/** Without a working key in the Secret, all earlier ones end before a new one is made. */
function planFirstKey(
  desired: DesiredKey,
  { name }: GeneratedSecret,
  observed: ObservedKeys,
  status: KeyStatus,
): KeyPlan {
  const { others, mayReplaceLost } = observed;
  if (others.length > 0 && !mayReplaceLost) {
    const message = `key ${others[0]?.accessKeyId} is on the server, and Secret ${name} does not hold it: supply that Secret, or pass --replace-keys`;
    return { actions: [], obstacle: permanent('SecretNotFound', message) };
  }
  const revocations = others.map((key) => revocation(desired, key));
  const isFirst = others.length === 0 && (status.connectionSecret === undefined || desired.waitsAlways);
  const needs = [...revocations.map(({ field }) => field), ...((isFirst && desired.firstNeeds) || [])];
  return {
    actions: [...revocations, { ...issuing(desired, name, []), needs }],
    facts: { keys: recordsOf(others) },
    isManaged: others.length > 0 || undefined,
  };
}

function rotationDue(desired: DesiredKey, current: Current, record: KeyRecord, rotatedFor: string | undefined): number {
  const { everyMs = Infinity, request } = desired.schedule ?? {};
  if (desired.disabled) return Infinity;
  if (request !== undefined && request !== rotatedFor) return 0;
  // A new key would undo what someone meant by disabling this one.
  if (!current.found.enabled) return Infinity;
  return current.parent === desired.parent ? Date.parse(record.issuedAt ?? '') + everyMs : 0;
}

function tooManyKeys(): Failure {
  return transient(
    'LimitExceeded',
    `${LIMITS.keysAtOnce} keys work at once, which is the limit: the next comes when an overlap ends`,
  );
}

function planCurrentKey(
  desired: DesiredKey,
  { name, metadata }: GeneratedSecret,
  current: Current,
  observed: ObservedKeys,
  status: KeyStatus,
): KeyPlan {
  const { others, at, secret, server } = observed;
  const now = at.toISOString();
  // A key that got into the Secret just before a crash is not recorded yet.
  const answered = current.issuedAt ? status.rotatedFor : (status.issuing?.request ?? status.rotatedFor);
  // A request that came back with a restore is no new one.
  const rotatedFor = answered ?? (secret?.owner === 'nobody' ? desired.schedule?.request : undefined);
  const record = recordOf({ ...current, issuedAt: current.issuedAt ?? now, replacedAt: undefined });
  const older = others.map((key) => (key.issuedAt ? { replacedAt: now, ...key } : key));
  const endOf = (key: SeenKey): number => overlapEnd(key, desired, at);
  const kept = older.filter((key) => endOf(key) > at.getTime());
  const ended = older.filter((key) => !kept.includes(key));

  const dueAt = rotationDue(desired, current, record, rotatedFor);
  const isDue = dueAt <= at.getTime();
  const isFull = isDue && kept.length + 1 >= LIMITS.keysAtOnce;
  const rotates = isDue && !isFull && ended.length === 0;
  const actions = [
    ...ended.map((key) => revocation(desired, key)),
    ...upkeep(desired, current, status, true),
    ...kept.flatMap((key) => upkeep(desired, key, status, false)),
    ...(rotates
      ? [issuing(desired, name, [record, ...kept.map(recordOf)])]
      : secretUpdate(name, secret?.owner === 'us' ? secret : undefined, {
          data: secretData(desired, server, current.keys as Keys),
          metadata,
        })),
  ];
  const remark = disabledRemark(`key ${current.accessKeyId}`, desired.disabled, current.found.enabled);
  return {
    actions,
    facts: { keys: recordsOf([record, ...older]), rotatedFor, connectionSecret: name, issuing: undefined },
    obstacle: isFull ? tooManyKeys() : undefined,
    remark:
      remark && !desired.disabled
        ? {
            ...remark,
            message: `key ${current.accessKeyId} is disabled on the server, and stays so: for a new one, give the annotation ${ROTATE_ANNOTATION} a new value`,
          }
        : remark,
    recheckAt: Math.min(isDue ? Infinity : dueAt, ...kept.map(endOf)),
    isManaged: true,
  };
}

function planAllFound(desired: DesiredKey, observed: ObservedKeys, status: KeyStatus): KeyPlan {
  const { secret } = desired;
  if (desired.onlyNarrows) return planNarrowing(desired, observed, status);
  if (!secret) return planNoKey(desired, observed, status);
  if (observed.secret?.owner === 'other') {
    const message = `Secret ${secret.name} exists and was not written for this resource: choose another name`;
    return {
      ...planNarrowing(desired, observed, status),
      obstacle: permanent('SecretConflict', message, ['spec', secret.field]),
    };
  }
  const { current } = observed;
  const plan = current
    ? planCurrentKey(desired, secret, current, observed, status)
    : planFirstKey(desired, secret, observed, status);
  const old = status.connectionSecret;
  // The Secret under its earlier name goes first, while the status still has that name.
  if (old !== undefined && old !== secret.name)
    return {
      ...plan,
      facts: undefined,
      actions: [secretRemoval(old), ...plan.actions.filter(({ protects }) => protects)],
    };
  return { ...plan, obstacle: together([plan.obstacle, templateObstacle(desired, observed.server)]) };
}

/** While keys are missing from what was observed, access is only taken away, and nothing is forgotten. */
export function withUnlisted(plan: KeyPlan, { unlisted }: ObservedKeys): KeyPlan {
  return unlisted
    ? { actions: plan.actions.filter(({ protects }) => protects), obstacle: unlisted, isManaged: true }
    : plan;
}

/** For a generated key, or for none. */
export function planKeys(desired: DesiredKey, observed: ObservedKeys, status: KeyStatus): KeyPlan {
  return withUnlisted(planAllFound(desired, observed, status), observed);
}
