import { defined } from '../../../schemas/values/json.ts';
import type { KeyStatus } from '../../../schemas/keys/keys.ts';
import { keyNamed, revocation, secretRemoval, shown, type KeyAction } from '../../keys/actions.ts';
import type { DesiredKey, BroughtKey } from '../../keys/desired.ts';
import type { ObservedKeys } from '../../keys/observe.ts';
import { recordOf, upkeep } from '../../keys/upkeep.ts';
import { alreadyExists, notOnServer } from '../../loop/refusals.ts';
import type { Plan } from '../../loop/action.ts';
import { disabledAdvisory } from '../../keys/switch.ts';
import { keyringOn } from '../../keys/keyrings.ts';

/** A key that is on the server is taken over only if that changes nothing, or takes nothing away. */
function isTaken(desired: DesiredKey, current: NonNullable<ObservedKeys['current']>, status: KeyStatus): boolean {
  if (desired.adopt || current.brought) return true;
  const losesRights = upkeep(desired, current, status, true).some(({ protects }) => protects);
  const isTheKey = current.found.hasSecret ?? current.keys.secretKey === undefined;
  return isTheKey && (current.found.isOnRing || !losesRights);
}

/** For a key from `credsSecret` or `accessKey`. */
export function planBrought(
  desired: DesiredKey,
  keys: BroughtKey,
  { current, others }: ObservedKeys,
  status: KeyStatus,
): Plan<KeyStatus> {
  const { owner, parent, grants, risk } = desired;
  const { accessKey, secretKey } = keys;
  const narrowing = others.flatMap((key) => upkeep({ ...desired, onlyNarrows: true }, key, status, false));
  if (current && !isTaken(desired, current, status)) {
    const how = (current.found.hasSecret ?? !secretKey) ? 'with other rights' : 'with another secret key, or disabled';
    return { actions: narrowing, obstacle: alreadyExists(`key ${accessKey}`, how) };
  }

  const record = defined({ accessKeyId: accessKey, parent, brought: true });
  const ours = { owned: true, keys: [record, ...others.map(recordOf)] };
  if (!current || current.found.hasSecret === false) {
    if (secretKey === undefined)
      return {
        actions: narrowing,
        obstacle: notOnServer(parent ? `service account ${accessKey} of ${parent}` : `key ${accessKey}`, 'accessKey'),
      };
    const bring: KeyAction = {
      verb: current ? 'update' : 'create',
      ...(current ? { id: `secretKey/${accessKey}`, label: `secret of key ${accessKey}` } : keyNamed(accessKey)),
      after: current ? undefined : shown(grants),
      risk,
      compound: true,
      protects: current !== undefined,
      intent: ours,
      run: ({ backend }) => keyringOn(backend, owner, parent).bring({ accessKey, secretKey }, grants, current?.found),
    };
    return { actions: [bring, ...narrowing, ...(current ? upkeep(desired, current, status, true) : [])] };
  }

  // The earlier key goes only once this one can do its work.
  const changes = upkeep(desired, current, status, true);
  const endings = [
    ...others.map((key) => revocation(desired, key)),
    ...(status.connectionSecret ? [secretRemoval(status.connectionSecret)] : []),
  ];
  return {
    actions: changes.length > 0 ? [...changes, ...narrowing] : endings,
    facts: { ...ours, ...(others.length === 0 && { issuing: undefined }) },
    advisory: disabledAdvisory(`key ${accessKey}`, desired.disabled, current.found.enabled),
  };
}
