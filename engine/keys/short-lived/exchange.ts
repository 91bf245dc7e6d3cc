// The plan for an AccessKey whose pods get short-lived keys.
import { together } from '../../../failures/failure.ts';
import type { KeyStatus } from '../../../schemas/keys/keys.ts';
import type { Backing } from '../../../schemas/keys/sts.ts';
import { disabledAdvisory } from '../switch.ts';
import { revocation, secretUpdate, type KeyAction } from '../actions.ts';
import { backingIssuing, backingUpdate, backingWith, type NewKey } from './backing.ts';
import { backingNameOf, type DesiredKey, type Exchange, type GeneratedSecret } from '../desired.ts';
import { overlapEnd, type ObservedKeys, type SeenKey } from '../observe.ts';
import { secretData } from '../secret-data.ts';
import { recordOf, recordsOf, tooManyKeys, upkeep, type KeyPlan } from '../upkeep.ts';

/** The field of whatever keeps pods from getting a key. Until that has passed, they are not told to ask for one. */
export const EXCHANGE = 'short-lived keys';

/** How long, at least, pods get keys that expire while no worker makes new ones. */
const RESERVE_MS = 24 * 3_600_000;

/** A key is read after we have looked at our clock, and the server goes by its own. */
const EXPIRY_SLACK_MS = 60_000;

const expiryOf = ({ expiresAt }: SeenKey): number => (expiresAt ? Date.parse(expiresAt) : Infinity);

/** Those that `tenantry sts` works with. */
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
    return [{ field: 'key behind short-lived ones', dueAt: newest ? Date.parse(newest.issuedAt ?? '') + everyMs : 0 }];
  }
  const lasting = (field: string, periodMs: number): NewKey & { dueAt: number } => {
    const expiries = serving.map(expiryOf).filter((expiry) => expiry <= now + 2 * periodMs + 1000);
    return { field, lifeMs: 2 * periodMs, dueAt: Math.max(0, ...expiries) - periodMs };
  };
  return desired.disabled
    ? []
    : [lasting('short-lived key', 1000 * sts.sessionSeconds), lasting('reserve key', RESERVE_MS)];
}

function ending(desired: DesiredKey, key: SeenKey, now: number): KeyAction {
  const action = revocation(desired, key);
  const hasExpired = expiryOf(key) <= now + (key.found.enabled ? 0 : EXPIRY_SLACK_MS);
  return hasExpired ? { ...action, isQuiet: true, protects: false, revokes: undefined } : action;
}

export function planExchange(
  desired: DesiredKey,
  exchange: Exchange,
  { name, metadata }: GeneratedSecret,
  observed: ObservedKeys,
  status: KeyStatus,
): KeyPlan {
  const { current, others, at, secret, server, noExchange } = observed;
  const [now, stamp] = [at.getTime(), at.toISOString()];
  const serving = servingKeys(desired, observed);
  // A stored key is replaced only once it has left the Secret. A backing key that has left its own has no overlap.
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
  const kept = older.filter((key) => !isLost(key) && overlapEnd(key, desired, at) > now);
  const ended = older.filter((key) => !kept.includes(key));

  const { request } = desired.schedule ?? {};
  // A request that came back with a restore is no new one.
  const isRestored = status.keys === undefined && serving.length > 0;
  const rotatedFor = isRestored ? request : (interrupted?.request ?? status.rotatedFor);
  const isAsked = request !== undefined && request !== rotatedFor && !desired.disabled;
  const due = dueKeys(desired, exchange, isAsked ? [] : serving, now);
  const next = due.find(({ dueAt }) => dueAt <= now);
  const isFull = next !== undefined && serving.length + kept.length + stored.length >= observed.mostKeys;
  const backingOf = (keys: SeenKey[]): Backing => backingWith(keys, desired, exchange, observed, isAsked);

  const issuing = (key: NewKey): KeyAction => {
    const replaces = isAsked || !exchange.usesExpiry;
    const records = [...serving.map((one) => (replaces ? { ...one, replacedAt: stamp } : one)), ...stored, ...kept].map(
      recordOf,
    );
    const isRenewal = serving.length > 0 && !replaces;
    const isFirst =
      serving.length + stored.length === 0 && (status.connectionSecret === undefined || desired.waitsAlways);
    const needs = [
      ...ended.filter(isLost).map((lost) => revocation(desired, lost).field),
      ...((isFirst && desired.firstNeeds) || []),
    ];
    const action = backingIssuing(desired, exchange, key, {
      backing: backingOf(replaces ? [] : serving),
      records,
      isRenewal,
      readFrom: observed.backing?.name,
    });
    return { ...action, needs: isRenewal ? [] : needs, checkpoint: replaces && serving.length > 0 };
  };
  const isSetUp = serving.length > 0 || (desired.disabled === true && exchange.usesExpiry);
  const isKeyless = secret?.owner === 'us' && secret.data.AWS_ROLE_ARN !== undefined;
  const telling = secretUpdate(name, secret?.owner === 'us' ? secret : undefined, {
    data: secretData(desired, server, exchange),
    metadata,
  }).map((action) => ({
    ...action,
    ...(!secret && { verb: 'create' as const }),
    risk: current ? `key ${current.accessKeyId} is revoked when the overlap ends` : undefined,
    intent: { owned: true, connectionSecret: name },
    needs: isKeyless && secret.data.AWS_ENDPOINT_URL === server.endpoint ? [] : [EXCHANGE],
  }));
  const issues = next && !isFull;
  const [newest] = serving;
  return {
    actions: [
      ...ended.map((key) => ending(desired, key, now)),
      ...serving.flatMap((key) => upkeep(desired, key, status, true)),
      ...[...stored, ...kept].flatMap((key) => upkeep(desired, key, status, key.accessKeyId === current?.accessKeyId)),
      ...(issues ? [issuing(next)] : []),
      ...(isSetUp && !issues ? [...backingUpdate(exchange, observed, backingOf(serving)), ...telling] : []),
    ],
    facts: {
      keys: recordsOf([...serving, ...stored, ...older]),
      rotatedFor,
      ...(serving.length > 0 && {
        owned: true,
        issuing: undefined,
        backingSecret: observed.backing?.name ?? backingNameOf(exchange),
      }),
      ...(isKeyless && { connectionSecret: name }),
      provedKey: observed.provedKey,
    },
    obstacle: together([noExchange, isFull ? tooManyKeys(observed.mostKeys) : undefined]),
    advisory: disabledAdvisory('its key', desired.disabled, !desired.disabled && (newest?.found.enabled ?? true)) ?? {
      reason: 'Reconciled',
      message: `short-lived keys go to the pods of ${exchange.serviceAccounts.join(', ') || 'no ServiceAccount'}`,
    },
    recheckAt: Math.min(
      ...due.map(({ dueAt }) => (dueAt > now ? dueAt : Infinity)),
      ...kept.map((key) => overlapEnd(key, desired, at)),
    ),
    isManaged: true,
  };
}
