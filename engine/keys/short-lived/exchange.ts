// The plan for an AccessKey whose pods get short-lived keys.
import { together } from '../../../failures/failure.ts';
import type { KeyStatus } from '../../../schemas/keys/keys.ts';
import { disabledAdvisory } from '../switch.ts';
import { revocation, secretUpdate, type KeyAction } from '../actions.ts';
import { backingIssuing, backingUpdate, backingWith, type NewKey } from './backing.ts';
import { backingNameOf, type DesiredKey, type Exchange, type GeneratedSecret } from '../desired.ts';
import type { ObservedKeys } from '../observe.ts';
import { overlapEnd, type SeenKey } from '../other-keys.ts';
import { secretData } from '../secret-data.ts';
import { recordOf, recordsOf, tooManyKeys, upkeep, type KeyPlan } from '../upkeep.ts';
import { idsOf, type Advisory } from '../../loop/action.ts';

/** The id of whatever keeps pods from getting a key. Until that has passed, their Secret does not tell them to ask for one. */
export const EXCHANGE = 'exchange';

/** How long, at least, pods get keys that expire while no worker makes new ones. */
const RESERVE_MS = 24 * 3_600_000;

/** A key is read after we have looked at our clock, and the server goes by its own. */
const EXPIRY_SLACK_MS = 60_000;

const expiryOf = ({ expiresAt }: SeenKey): number => (expiresAt ? Date.parse(expiresAt) : Infinity);

/** The backing keys that `tenantry sts` works with. */
export function servingKeys({ disabled }: DesiredKey, { others, at }: ObservedKeys): SeenKey[] {
  // Garage disables a key by its expiry, so one that expires cannot be enabled again, and is replaced.
  const isOver = (key: SeenKey): boolean =>
    key.expiresAt !== undefined && (disabled || !key.found.enabled || expiryOf(key) <= at.getTime());
  return others.filter((key) => key.backing && !key.replacedAt && !isOver(key));
}

/** Each key that there must be, and when the next of its kind is due. */
function dueKeys(
  desired: DesiredKey,
  { usesExpiry, sts }: Exchange,
  serving: SeenKey[],
  now: number,
): (NewKey & { dueAt: number })[] {
  const [newest] = serving;
  if (!usesExpiry) {
    // A new key would undo what someone meant by disabling this one.
    const everyMs = newest?.found.enabled && !desired.disabled ? (desired.schedule?.everyMs ?? Infinity) : Infinity;
    const dueAt = newest ? Date.parse(newest.issuedAt ?? '') + everyMs : 0;
    return [{ id: 'backingKey', label: 'key behind short-lived ones', dueAt }];
  }
  const lasting = (id: string, label: string, periodMs: number): NewKey & { dueAt: number } => {
    const expiries = serving.map(expiryOf).filter((expiry) => expiry <= now + 2 * periodMs + 1000);
    return { id, label, lifeMs: 2 * periodMs, dueAt: Math.max(0, ...expiries) - periodMs };
  };
  return desired.disabled
    ? []
    : [
        lasting('sessionKey', 'short-lived key', 1000 * sts.sessionSeconds),
        lasting('reserveKey', 'reserve key', RESERVE_MS),
      ];
}

function ending(desired: DesiredKey, key: SeenKey, now: number): KeyAction {
  const action = revocation(desired, key);
  const hasExpired = expiryOf(key) <= now + (key.found.enabled ? 0 : EXPIRY_SLACK_MS);
  return hasExpired ? { ...action, category: 'recurring', protects: false, revokes: undefined } : action;
}

/** A resource's keys, by what becomes of them. */
interface Sorted {
  /** `tenantry sts` goes on using them. */
  serving: SeenKey[];
  /** The key that is still in the app's Secret, if there is one. It is replaced only once it has left that Secret. */
  stored: SeenKey[];
  /** Replaced, whether or not their overlap has ended. */
  older: SeenKey[];
  /** The older keys whose overlap goes on. */
  kept: SeenKey[];
  /** The backing keys that have left the backing Secret without being replaced. They have no overlap. */
  lost: SeenKey[];
  /** The last request for a rotation that has been met. */
  rotatedFor: string | undefined;
  /** A person has asked for a rotation since. */
  isAsked: boolean;
}

function sortKeys(desired: DesiredKey, observed: ObservedKeys, status: KeyStatus): Sorted {
  const { current, others, at } = observed;
  const stamp = at.toISOString();
  const serving = servingKeys(desired, observed);
  const stored = current ? [{ ...current, issuedAt: current.issuedAt ?? stamp, replacedAt: undefined }] : [];
  // A crash may have come between the write of the backing Secret and that of the status.
  const isRecorded = (key: SeenKey): boolean =>
    status.keys?.some((one) => one.accessKeyId === key.accessKeyId) ?? false;
  const interrupted = serving.every(isRecorded) ? undefined : status.issuing;
  const isLost = (key: SeenKey): boolean =>
    Boolean(key.isBacking && (!(key.replacedAt ?? interrupted) || (key.expiresAt && desired.disabled)));
  const older = others
    .filter((key) => !serving.includes(key))
    .map((key) => (key.issuedAt && !isLost(key) ? { replacedAt: stamp, ...key } : key));
  const kept = older.filter((key) => !isLost(key) && overlapEnd(key, desired, at) > at.getTime());

  const { request } = desired.schedule ?? {};
  // A request that came back with a restore is not a new one.
  const isRestored = status.keys === undefined && serving.length > 0;
  const rotatedFor = isRestored ? request : (interrupted?.request ?? status.rotatedFor);
  const isAsked = request !== undefined && request !== rotatedFor && !desired.disabled;
  return { serving, stored, older, kept, lost: older.filter(isLost), rotatedFor, isAsked };
}

function issuing(
  key: NewKey,
  desired: DesiredKey,
  exchange: Exchange,
  { serving, stored, kept, lost, isAsked }: Sorted,
  observed: ObservedKeys,
  status: KeyStatus,
): KeyAction {
  const replaces = isAsked || !exchange.usesExpiry;
  const before = serving.map((one) => (replaces ? { ...one, replacedAt: observed.at.toISOString() } : one));
  const isRenewal = serving.length > 0 && !replaces;
  const isFirst =
    serving.length + stored.length === 0 && (status.connectionSecret === undefined || desired.waitsAlways);
  const needs = [...idsOf(lost.map((one) => revocation(desired, one))), ...((isFirst && desired.firstNeeds) || [])];
  const action = backingIssuing(desired, exchange, key, {
    backing: backingWith(replaces ? [] : serving, desired, exchange, observed, isAsked),
    records: [...before, ...stored, ...kept].map(recordOf),
    isRenewal,
    readFrom: observed.backing?.name,
  });
  return { ...action, needs: isRenewal ? [] : needs, checkpoint: replaces && serving.length > 0 };
}

const asksForKeys = (secret: ObservedKeys['secret']): boolean =>
  secret?.owner === 'us' && secret.data.AWS_ROLE_ARN !== undefined;

/** The write to the app's Secret that tells pods where to ask for a key. */
function telling(
  { name, metadata }: GeneratedSecret,
  desired: DesiredKey,
  exchange: Exchange,
  { secret, server, current }: ObservedKeys,
): KeyAction[] {
  const after = { data: secretData(desired, server, exchange), metadata };
  return secretUpdate(name, secret?.owner === 'us' ? secret : undefined, after).map((action) => ({
    ...action,
    verb: secret ? 'update' : 'create',
    risk: current ? `key ${current.accessKeyId} is revoked when the overlap ends` : undefined,
    intent: { owned: true, connectionSecret: name },
    needs: asksForKeys(secret) && secret?.data.AWS_ENDPOINT_URL === server.endpoint ? [] : [EXCHANGE],
  }));
}

function advisoryOn([newest]: SeenKey[], { disabled }: DesiredKey, { serviceAccounts }: Exchange): Advisory {
  const message = `short-lived keys go to the pods of ${serviceAccounts.join(', ') || 'no ServiceAccount'}`;
  const isEnabled = !disabled && (newest?.found.enabled ?? true);
  return disabledAdvisory('its key', disabled, isEnabled) ?? { reason: 'Reconciled', message };
}

export function planExchange(
  desired: DesiredKey,
  exchange: Exchange,
  secret: GeneratedSecret,
  observed: ObservedKeys,
  status: KeyStatus,
): KeyPlan {
  const { at, mostKeys } = observed;
  const now = at.getTime();
  const keys = sortKeys(desired, observed, status);
  const { serving, stored, older, kept, isAsked } = keys;
  const due = dueKeys(desired, exchange, isAsked ? [] : serving, now);
  const next = due.find(({ dueAt }) => dueAt <= now);
  const isFull = next !== undefined && serving.length + kept.length + stored.length >= mostKeys;

  const actions = [
    ...older.filter((key) => !kept.includes(key)).map((key) => ending(desired, key, now)),
    ...[...serving, ...stored].flatMap((key) => upkeep(desired, key, status, true)),
    ...kept.flatMap((key) => upkeep(desired, key, status, key.accessKeyId === observed.current?.accessKeyId)),
  ];
  const isSetUp = serving.length > 0 || (desired.disabled === true && exchange.usesExpiry);
  if (next && !isFull) actions.push(issuing(next, desired, exchange, keys, observed, status));
  else if (isSetUp) {
    const backing = backingWith(serving, desired, exchange, observed, isAsked);
    actions.push(...backingUpdate(exchange, observed, backing), ...telling(secret, desired, exchange, observed));
  }
  const backingSecret = observed.backing?.name ?? backingNameOf(exchange);
  return {
    actions,
    facts: {
      keys: recordsOf([...serving, ...stored, ...older]),
      rotatedFor: keys.rotatedFor,
      ...(serving.length > 0 && { owned: true, issuing: undefined, backingSecret }),
      ...(asksForKeys(observed.secret) && { connectionSecret: secret.name }),
      provedKey: observed.provedKey,
    },
    obstacle: together([observed.noExchange, isFull ? tooManyKeys(mostKeys) : undefined]),
    advisory: advisoryOn(serving, desired, exchange),
    recheckAt: Math.min(
      ...due.map(({ dueAt }) => (dueAt > now ? dueAt : Infinity)),
      ...kept.map((key) => overlapEnd(key, desired, at)),
    ),
    isManaged: true,
  };
}
