// The writes to the Secret that `tenantry sts` reads.
import { isDeepStrictEqual as equal } from 'node:util';
import { defined } from '../../schemas/json.ts';
import type { KeyRecord } from '../../schemas/keys.ts';
import { BACKING_ENTRY, BACKING_LABEL, type Backing, type BackingKey } from '../../schemas/sts.ts';
import type { Context } from '../reconciler.ts';
import { CONNECTION, shown, type KeyAction } from './actions.ts';
import { backingNameOf, type DesiredKey, type Exchange } from './desired.ts';
import type { ObservedKeys } from './observe.ts';
import { accountOf } from './secret-data.ts';

/** A key that is to be made. */
export interface NewKey {
  field: string;
  /** Missing for one that does not expire. */
  lifeMs?: number;
}

/** No pod is told to keep a key past the overlap of the one behind it. */
function sessionSecondsOf({ schedule }: DesiredKey, { sts }: Exchange): number {
  const overlapSeconds = schedule && schedule.everyMs < Infinity ? Math.floor(schedule.overlapMs / 1000) : Infinity;
  return Math.max(1, Math.min(sts.sessionSeconds, overlapSeconds));
}

export function backingWith(
  keys: BackingKey[],
  desired: DesiredKey,
  exchange: Exchange,
  observed: ObservedKeys,
): Backing {
  const { namespace, name, serviceAccounts, backend } = exchange;
  const { endpoint, region, ca } = observed.server;
  const { server: before, earlier } = observed.backing?.content ?? {};
  const hasMoved =
    before && before.endpoint !== endpoint && before.keys.length > 0 && !observed.others.some(({ backing }) => backing);
  const kept = hasMoved ? before : earlier;
  return defined({
    ...{ namespace, name, serviceAccounts },
    sessionSeconds: sessionSecondsOf(desired, exchange),
    server: defined({ account: accountOf(observed.server), backend, endpoint, region, ca, keys }),
    earlier: kept?.endpoint === endpoint ? undefined : kept,
  });
}

async function write(name: string, backing: Backing, { connectionSecrets }: Context): Promise<void> {
  await connectionSecrets?.write(
    name,
    { [BACKING_ENTRY]: JSON.stringify(backing) },
    { labels: { [BACKING_LABEL]: 'true' } },
  );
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
        ? { field: 'serviceAccounts', before: before?.serviceAccounts, after: after.serviceAccounts }
        : { field: 'what tenantry sts knows of it', isQuiet: true }),
      risk: before && gained.length > 0 ? `pods of ${gained.join(', ')} get its keys` : undefined,
      inCluster: true,
      async run(context) {
        await write(name, after, context);
        if (backing && backing.name !== name) await context.connectionSecrets?.remove(backing.name);
        return { backingSecret: name };
      },
    },
  ];
}

export function backingRemoval(name: string): KeyAction {
  return {
    verb: 'delete',
    field: 'what tenantry sts knows of it',
    inCluster: true,
    run: async ({ connectionSecrets }) => connectionSecrets?.remove(name),
  };
}

interface Beside {
  /** The backing Secret, less the new key. */
  backing: Backing;
  /** The records that the status is to have, less the new key's. */
  records: KeyRecord[];
  /** It only follows one that runs out. A crash then leaves a key that expires by itself, and needs no intent. */
  isRenewal: boolean;
}

export function backingIssuing(
  desired: DesiredKey,
  exchange: Exchange,
  key: NewKey,
  { backing, records, isRenewal }: Beside,
): KeyAction {
  const { owner, grants, schedule, disabled } = desired;
  const name = backingNameOf(exchange);
  return {
    verb: 'create',
    field: key.field,
    after: isRenewal
      ? undefined
      : [...shown(grants), `for the pods of ${exchange.serviceAccounts.join(', ') || 'nobody'}`],
    risk: isRenewal ? undefined : desired.risk,
    inCluster: true,
    compound: true,
    isQuiet: isRenewal,
    manages: isRenewal ? [] : [CONNECTION],
    intent: isRenewal ? {} : { owned: true, issuing: defined({ request: schedule?.request }) },
    async run(context) {
      const ring = context.backend.keyring(owner);
      const expiresAt = key.lifeMs === undefined ? undefined : new Date(Date.now() + key.lifeMs).toISOString();
      const keys = await ring.issue(grants, false, expiresAt);
      context.inputs.secrets.push(keys.secretKey);
      if (disabled) await ring.setEnabled(keys.accessKey, false, grants);
      const server = { ...backing.server, keys: [defined({ ...keys, expiresAt }), ...backing.server.keys] };
      await write(name, { ...backing, server }, context);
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
