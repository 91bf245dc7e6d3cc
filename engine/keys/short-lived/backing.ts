// The writes to the Secret that `tenantry sts` reads.
import { isDeepStrictEqual as equal } from 'node:util';
import { defined } from '../../../schemas/values/json.ts';
import type { KeyRecord } from '../../../schemas/keys/keys.ts';
import {
  BACKING_ENTRY,
  BACKING_LABEL,
  type Backing,
  type EarlierServer,
  type StoredGrant,
} from '../../../schemas/keys/sts.ts';
import type { Context } from '../../loop/context.ts';
import { CONNECTION, shown, type KeyAction } from '../actions.ts';
import { backingNameOf, type DesiredKey, type Exchange } from '../desired.ts';
import type { ObservedKeys } from '../observe.ts';
import type { SeenKey } from '../other-keys.ts';
import { accountOf } from '../secret-data.ts';
import { keyringOn } from '../keyrings.ts';
import { isWithin } from '../../../backends/grant-sets.ts';

/** A key that is to be made. */
export interface NewKey {
  id: string;
  label: string;
  /** Missing for one that does not expire. */
  lifeMs?: number;
}

const BACKING = { id: 'backing', label: 'what tenantry sts knows of it' };

/** How long pods that were started before a move get keys for the old server. */
const MOVE_MS = 48 * 3_600_000;

function storedGrants({ grants = [] }: DesiredKey): StoredGrant[] {
  return grants.map(({ bucket, access, prefix, keepVersions, lock }) =>
    defined({ bucket, access, prefix, keepVersions, lock }),
  );
}

function isStillGiven(earlier: EarlierServer, desired: DesiredKey): boolean {
  return !desired.disabled && isWithin(earlier.grants, storedGrants(desired));
}

/** The keys on the server before a move cannot be narrowed, disabled or rotated from here, so each of those stops their use. */
function earlierServer(
  desired: DesiredKey,
  { backing, server, others, at }: ObservedKeys,
  isRotating: boolean,
): EarlierServer | undefined {
  const { server: before, earlier, serviceAccounts = [] } = backing?.content ?? {};
  const grants = storedGrants(desired);
  if (desired.disabled) return undefined;
  if (before && before.endpoint !== server.endpoint && before.keys.length > 0 && !others.some((key) => key.backing))
    return { ...before, serviceAccounts, grants, endsAt: new Date(at.getTime() + MOVE_MS).toISOString() };
  if (!earlier || isRotating || earlier.endpoint === server.endpoint) return undefined;
  return Date.parse(earlier.endsAt) > at.getTime() && isStillGiven(earlier, desired) ? earlier : undefined;
}

/** Stops the use of the earlier server's keys, at a time when nothing else may be written to the backing Secret. */
export function earlierServerEnding(desired: DesiredKey, { backing }: ObservedKeys): KeyAction[] {
  if (!backing?.content?.earlier || isStillGiven(backing.content.earlier, desired)) return [];
  const after = defined({ ...backing.content, earlier: undefined });
  return [
    {
      verb: 'update',
      id: 'earlierServer',
      label: 'short-lived keys for the earlier server',
      category: 'inCluster',
      protects: true,
      run: (context) => write(backing.name, after, undefined, context),
    },
  ];
}

function nextRotation({ schedule }: DesiredKey, newest: SeenKey | undefined): Backing['rotation'] {
  if (!schedule || schedule.everyMs === Infinity || !newest?.issuedAt || newest.expiresAt) return undefined;
  const dueAt = new Date(Date.parse(newest.issuedAt) + schedule.everyMs).toISOString();
  return { dueAt, overlapSeconds: Math.floor(schedule.overlapMs / 1000) };
}

export function backingWith(
  serving: SeenKey[],
  desired: DesiredKey,
  exchange: Exchange,
  observed: ObservedKeys,
  isRotating: boolean,
): Backing {
  const { namespace, name, serviceAccounts, backend } = exchange;
  const { endpoint, region, ca } = observed.server;
  const keys = serving.flatMap(({ backing }) => backing ?? []);
  return defined({
    namespace,
    name,
    serviceAccounts,
    sessionSeconds: exchange.sts.sessionSeconds,
    rotation: nextRotation(desired, serving[0]),
    server: defined({ account: accountOf(observed.server), backend, endpoint, region, ca, keys }),
    earlier: earlierServer(desired, observed, isRotating),
  });
}

/** `readFrom`: the Secret that had the content before, which is removed if it is another. */
async function write(name: string, backing: Backing, readFrom: string | undefined, context: Context): Promise<void> {
  const { connectionSecrets } = context;
  await connectionSecrets?.write(
    name,
    { [BACKING_ENTRY]: JSON.stringify(backing) },
    { labels: { [BACKING_LABEL]: 'true' } },
  );
  if (readFrom && readFrom !== name) await connectionSecrets?.remove(readFrom);
}

export function backingUpdate(exchange: Exchange, { backing }: ObservedKeys, after: Backing): KeyAction[] {
  const [name, before] = [backingNameOf(exchange), backing?.content];
  if (backing?.name === name && equal(before, after)) return [];
  const isAboutAccounts = !equal(before?.serviceAccounts, after.serviceAccounts);
  const gained = after.serviceAccounts.filter((account) => !before?.serviceAccounts.includes(account));
  return [
    {
      verb: 'update',
      ...(isAboutAccounts
        ? { id: 'serviceAccounts', before: before?.serviceAccounts, after: after.serviceAccounts }
        : BACKING),
      risk: before && gained.length > 0 ? `pods of ${gained.join(', ')} get its keys` : undefined,
      category: isAboutAccounts ? 'inCluster' : 'recurring',
      async run(context) {
        await write(name, after, backing?.name, context);
        return { backingSecret: name };
      },
    },
  ];
}

export function backingRemoval(name: string): KeyAction {
  return {
    verb: 'delete',
    ...BACKING,
    category: 'inCluster',
    run: async ({ connectionSecrets }) => connectionSecrets?.remove(name),
  };
}

interface Beside {
  /** The backing Secret, less the new key. */
  backing: Backing;
  /** The records that the status is to have, less the new key's. */
  records: KeyRecord[];
  /** The new key follows a key that is about to expire. It expires by itself too, so a crash needs no intent. */
  isRenewal: boolean;
  readFrom: string | undefined;
}

export function backingIssuing(
  desired: DesiredKey,
  exchange: Exchange,
  key: NewKey,
  { backing, records, isRenewal, readFrom }: Beside,
): KeyAction {
  const { owner, grants, schedule, disabled } = desired;
  const name = backingNameOf(exchange);
  return {
    verb: 'create',
    id: key.id,
    label: key.label,
    after: isRenewal
      ? undefined
      : [...shown(grants), `for the pods of ${exchange.serviceAccounts.join(', ') || 'nobody'}`],
    risk: isRenewal ? undefined : desired.risk,
    category: isRenewal ? 'recurring' : 'inCluster',
    compound: true,
    manages: isRenewal ? [] : [CONNECTION],
    intent: isRenewal
      ? {}
      : { owned: true, backingSecret: readFrom ?? name, issuing: defined({ request: schedule?.request }) },
    async run(context) {
      const ring = keyringOn(context.backend, owner);
      const expiresAt = key.lifeMs === undefined ? undefined : new Date(Date.now() + key.lifeMs).toISOString();
      const keys = await ring.issue(grants, false, expiresAt);
      context.inputs.secrets.push(keys.secretKey);
      if (disabled) await ring.setEnabled(keys.accessKey, false, grants);
      const server = { ...backing.server, keys: [defined({ ...keys, expiresAt }), ...backing.server.keys] };
      await write(name, { ...backing, server }, readFrom, context).catch(async (error: unknown) => {
        // With no intent nothing would look for the key, and each retry would add another.
        if (isRenewal) await ring.remove(keys.accessKey);
        throw error;
      });
      const record = defined({
        accessKeyId: keys.accessKey,
        isBacking: true,
        expiresAt,
        issuedAt: new Date().toISOString(),
      });
      return { keys: [record, ...records], issuing: undefined, backingSecret: name, rotatedFor: schedule?.request };
    },
  };
}
