import { permanent, together } from '../../failures/failure.ts';
import { ROTATE_ANNOTATION, type KeyRecord, type KeyStatus } from '../../schemas/keys/keys.ts';
import { disabledAdvisory } from './switch.ts';
import { issuing, revocation, secretRemoval, secretUpdate, tidying } from './actions.ts';
import type { DesiredKey, GeneratedSecret } from './desired.ts';
import type { ObservedKeys } from './observe.ts';
import { overlapEnd, type SeenKey } from './other-keys.ts';
import { secretData, templateObstacle } from './secret-data.ts';
import type { Keys } from '../../backends/contract/backend.ts';
import { recordOf, recordsOf, tooManyKeys, upkeep, type KeyPlan } from './upkeep.ts';
import { planExchange } from './short-lived/exchange.ts';
import { backingRemoval, earlierServerEnding } from './short-lived/backing.ts';
import { idsOf, type Advisory } from '../loop/action.ts';

type Current = NonNullable<ObservedKeys['current']>;

function planNoKey(desired: DesiredKey, { others, hasSharedPolicy }: ObservedKeys, status: KeyStatus): KeyPlan {
  const revocations = others.map((key) => revocation(desired, key));
  const tidy = hasSharedPolicy && others.length === 0 ? [tidying(desired)] : [];
  const removal = status.connectionSecret
    ? [{ ...secretRemoval(status.connectionSecret), ends: others.length > 0 ? { keys: 'all' as const } : undefined }]
    : [];
  return {
    actions: [...revocations, ...tidy, ...removal],
    facts: { keys: recordsOf(others), ...(others.length === 0 && { issuing: undefined }) },
    isManaged: others.length > 0 || hasSharedPolicy,
  };
}

/** For when no key may be made or ended: those that are known to be ours keep to their grants, and strangers go. */
function planNarrowing(desired: DesiredKey, observed: ObservedKeys, status: KeyStatus): KeyPlan {
  const { current, others, at } = observed;
  const narrow = { ...desired, onlyNarrows: true };
  const isOurs = (key: SeenKey): boolean =>
    key.issuedAt !== undefined ||
    key.brought === true ||
    (!status.keys && !status.issuing && status.connectionSecret !== undefined);
  const hasSuccessor = current !== undefined || others.some(({ isBacking, replacedAt }) => isBacking && !replacedAt);
  const isOver = (key: SeenKey): boolean =>
    Boolean(hasSuccessor && desired.schedule && key.replacedAt) && overlapEnd(key, desired, at) <= at.getTime();
  const actions = [...(current ? [current] : []), ...others].flatMap((key) =>
    key === current || (isOurs(key) && !isOver(key)) ? upkeep(narrow, key, status, false) : revocation(desired, key),
  );
  actions.push(...earlierServerEnding(desired, observed));
  return { actions, isManaged: actions.length > 0 || undefined };
}

function withoutItsSecret({ accessKeyId }: SeenKey, name: string): KeyPlan {
  const message = `key ${accessKeyId} is on the server, and Secret ${name} does not hold it: supply that Secret, or pass --replace-keys`;
  return { actions: [], obstacle: permanent('SecretNotFound', message) };
}

/** Without a working key in the Secret, all earlier ones end before a new one is made. */
function planFirstKey(
  desired: DesiredKey,
  { name }: GeneratedSecret,
  observed: ObservedKeys,
  status: KeyStatus,
): KeyPlan {
  const { others, mayReplaceLost, at } = observed;
  // Pods that get short-lived keys go on with those for the overlap.
  if (others.some(({ backing, replacedAt }) => backing && !replacedAt)) {
    const kept = others.filter((key) => overlapEnd(key, desired, at) > at.getTime() || (key.backing && !key.expiresAt));
    const closing = others.flatMap((key) =>
      kept.includes(key) ? upkeep(desired, key, status, false) : revocation(desired, key),
    );
    if (kept.length > 0) return { actions: [...closing, issuing(desired, name, kept.map(recordOf))], isManaged: true };
  }
  // A key whose making was cut off was never handed to anyone.
  const held = others.find(({ issuedAt }) => issuedAt ?? !status.issuing);
  if (held && !mayReplaceLost) return withoutItsSecret(held, name);
  // A key that a tier uses ends once the tier has the new key. Without `issuedAt` it has no overlap beyond that.
  const kept = others.filter(({ isTiers }) => isTiers).map((key) => recordOf({ ...key, issuedAt: undefined }));
  const revocations = others.filter(({ isTiers }) => !isTiers).map((key) => revocation(desired, key));
  const isFirst = others.length === 0 && (status.connectionSecret === undefined || desired.waitsAlways);
  const needs = [...idsOf(revocations), ...((isFirst && desired.firstNeeds) || [])];
  return {
    actions: [...revocations, { ...issuing(desired, name, kept), needs }],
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

/** The last request for a rotation that has been met. */
function requestMet(
  desired: DesiredKey,
  current: Current,
  { secret }: ObservedKeys,
  status: KeyStatus,
): string | undefined {
  // A key that got into the Secret just before a crash is not recorded yet.
  const met = current.issuedAt ? status.rotatedFor : (status.issuing?.request ?? status.rotatedFor);
  // A request that came back with a restore is not a new one.
  return met ?? (secret?.owner === 'nobody' ? desired.schedule?.request : undefined);
}

function advisoryOn({ accessKeyId, found }: Current, { disabled }: DesiredKey): Advisory | undefined {
  if (found.enabled || disabled) return disabledAdvisory(`key ${accessKeyId}`, disabled, found.enabled);
  const message = `key ${accessKeyId} is disabled on the server, and stays so: for a new one, give the annotation ${ROTATE_ANNOTATION} a new value`;
  return { reason: 'Disabled', message };
}

function planCurrentKey(
  desired: DesiredKey,
  { name, metadata }: GeneratedSecret,
  current: Current,
  observed: ObservedKeys,
  status: KeyStatus,
): KeyPlan {
  const { others, at, secret, server } = observed;
  // An old copy of the Secret would end the key that apps have moved on to.
  const newer = current.replacedAt ? others.find(({ issuedAt, replacedAt }) => issuedAt && !replacedAt) : undefined;
  if (newer && !observed.mayReplaceLost) return withoutItsSecret(newer, name);
  const now = at.toISOString();
  const rotatedFor = requestMet(desired, current, observed, status);
  const record = recordOf({ ...current, issuedAt: current.issuedAt ?? now, replacedAt: undefined });
  const older = others.map((key) => (key.issuedAt ? { replacedAt: now, ...key } : key));
  const endOf = (key: SeenKey): number => overlapEnd(key, desired, at);
  const kept = older.filter((key) => endOf(key) > at.getTime());
  const ended = older.filter((key) => !kept.includes(key));

  const dueAt = rotationDue(desired, current, record, rotatedFor);
  const isDue = dueAt <= at.getTime();
  const isFull = isDue && kept.length + 1 >= observed.mostKeys;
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
  return {
    actions,
    facts: { keys: recordsOf([record, ...older]), rotatedFor, connectionSecret: name, issuing: undefined },
    obstacle: isFull ? tooManyKeys(observed.mostKeys) : undefined,
    advisory: advisoryOn(current, desired),
    recheckAt: Math.min(isDue ? Infinity : dueAt, ...kept.map(endOf)),
    isManaged: true,
  };
}

function planOwnSecret(
  desired: DesiredKey,
  secret: GeneratedSecret,
  observed: ObservedKeys,
  status: KeyStatus,
): KeyPlan {
  const { current } = observed;
  // A stored key that has leaked must not stay in the Secret for as long as short-lived ones cannot be had.
  const { request = status.rotatedFor } = desired.schedule ?? {};
  const rotatesStored = current?.issuedAt !== undefined && request !== status.rotatedFor && !desired.disabled;
  if (desired.exchange && !rotatesStored) return planExchange(desired, desired.exchange, secret, observed, status);
  if (current) return planCurrentKey(desired, secret, current, observed, status);
  return planFirstKey(desired, secret, observed, status);
}

function planAllFound(desired: DesiredKey, observed: ObservedKeys, status: KeyStatus): KeyPlan {
  const { secret } = desired;
  if (desired.onlyNarrows) return planNarrowing(desired, observed, status);
  if (!secret) return planNoKey(desired, observed, status);
  if (observed.isBackingUnread) return planNarrowing(desired, observed, status);
  if (observed.secret?.owner === 'other') {
    const message = `Secret ${secret.name} exists and was not written for this resource: choose another name`;
    return {
      ...planNarrowing(desired, observed, status),
      obstacle: permanent('SecretConflict', message, ['spec', secret.field]),
    };
  }
  const plan = planOwnSecret(desired, secret, observed, status);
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

/** Once pods no longer get short-lived keys, the backing Secret goes with the last of its keys. */
export function withoutIdleBacking(plan: KeyPlan, desired: DesiredKey, { backing, others }: ObservedKeys): KeyPlan {
  if (desired.exchange || desired.onlyNarrows || others.some((key) => key.backing)) return plan;
  if (backing) return { ...plan, actions: [...plan.actions, backingRemoval(backing.name)] };
  return { ...plan, facts: { ...plan.facts, backingSecret: undefined, provedKey: undefined } };
}

/** While keys are missing from what was observed, access is only taken away, and nothing is forgotten. */
export function withUnlisted(plan: KeyPlan, { unlisted }: ObservedKeys): KeyPlan {
  return unlisted
    ? { actions: plan.actions.filter(({ protects }) => protects), obstacle: unlisted, isManaged: true }
    : plan;
}

/** For a generated key, or for none. */
export function planKeys(desired: DesiredKey, observed: ObservedKeys, status: KeyStatus): KeyPlan {
  return withUnlisted(withoutIdleBacking(planAllFound(desired, observed, status), desired, observed), observed);
}
