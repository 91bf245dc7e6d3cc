import { isDeepStrictEqual as equal } from 'node:util';
import { reconcilerOf } from '../../engine/kinds/reconcilers.ts';
import { keyOf, type KubeObject } from '../../schemas/resource.ts';
import type { ItemOutcome } from '../memory-host.ts';
import { descriptorOf, ITEMS, nameOf, type Item } from '../../schemas/kinds/items.ts';
import { defined, type JsonObject } from '../../schemas/values/json.ts';
import type { Variable } from '../../schemas/tenant/servers.ts';
import { isInStoreNamespace, isOrphaned, storeKeyOf } from '../../schemas/kinds/definitions.ts';
import type { Sharing } from '../../schemas/kinds/object-store/sharing.ts';
import type { Result } from '../results.ts';
import { changesOf, type Change } from '../changes.ts';
import type { ObjectStoreSpec } from '../../schemas/kinds/object-store/object-store.ts';
import { describeRisk } from '../../schemas/kinds/object-store/risks.ts';
import { changesMade } from '../../engine/loop/converge.ts';
import { titleOfMissing } from '../../failures/failure.ts';
import { sentenceOf } from '../../schemas/values/lists.ts';
import { looksSecret } from '../../functions/compose/servers/pods/pod-secrets.ts';
import { withUrlsMasked } from '../../schemas/values/url-secrets.ts';

const LISTS: string[] = Object.values(ITEMS).map(({ list }) => list);
const SAID_BY_THE_ACTIONS = ['Deleted', 'KeyRevoked', 'AccessEnded', 'KeyRetained'];

export function resultFor(item: Item, more: Partial<Result>): Result {
  const name = isInStoreNamespace(item) ? nameOf(item) : keyOf(item);
  return { store: storeKeyOf(item), kind: item.kind, name, changes: [], ...more };
}

/** For a Tenant or a store itself. */
export function ownResult(kind: string, key: string, more: Partial<Result>): Result {
  return { store: key, kind, name: key, changes: [], ...more };
}

const deletionPolicyOf = ({ spec }: Item): string =>
  ('deletionPolicy' in spec ? spec.deletionPolicy : undefined) ?? 'Retain';

const POLICY_RISKS: Record<string, string> = {
  Delete: 'removing it from Git will delete it from the server',
  Orphan: 'removing it from Git will not end the access that it gives',
};

/** What changes in the cluster, and matters though the server sees nothing of it yet. */
function resourceChanges(now: Item | undefined, { item, isGone }: ItemOutcome, storeStays: boolean): Change[] {
  const [before, after] = [now && deletionPolicyOf(now), deletionPolicyOf(item)];
  if (item.metadata.deletionTimestamp) {
    const isClosed = storeStays && !isOrphaned(item);
    const risk = isGone && after !== 'Delete' ? reconcilerOf(item).removal.leavesOpen?.(item, isClosed) : undefined;
    return [defined({ action: 'delete', field: 'resource', risk })];
  }
  if (!now || before === after) return [];
  return [defined({ action: 'update', field: 'deletionPolicy', before, after, risk: POLICY_RISKS[after] })];
}

/** Being disabled as declared needs no action, so only the run that brings it about says it. */
const isDisabledAsDeclared = ({ spec, status }: Item): boolean =>
  status?.reason === 'Disabled' && 'disabled' in spec && spec.disabled === true;

function noteOn({ item, isGone, events, actions }: ItemOutcome, hidden: string[]): Result['note'] {
  const told = events.filter(({ reason }) => !SAID_BY_THE_ACTIONS.includes(reason) && !hidden.includes(reason));
  if (told[0]) return { reason: told[0].reason, message: [...new Set(told.map(({ message }) => message))].join('; ') };
  const { phase, reason = '', message = '', owned } = item.status ?? {};
  if (!isGone && actions.length === 0 && isDisabledAsDeclared(item)) return undefined;
  if (!isGone) return phase === 'Ready' && reason !== 'Reconciled' ? { reason, message } : undefined;
  const isRetained =
    owned && deletionPolicyOf(item) !== 'Delete' && 'deletionPolicy' in (descriptorOf(item).spec.properties as object);
  return isRetained
    ? { reason: 'Retained', message: 'it stays on the server, and drift is no longer repaired' }
    : undefined;
}

function errorOf({ item, isGone, failure }: ItemOutcome): Result['error'] {
  if (!failure || isGone) return undefined;
  const { missing } = failure.details;
  if (missing?.kind === 'Namespace')
    return {
      reason: 'NotShared',
      message: `the store selects namespaces by label: add ${titleOfMissing(missing)} to the files`,
    };
  const { reason = failure.reason, message = '' } = item.status ?? {};
  return { reason, message };
}

/** `hiddenEvents`: reasons that say nothing true here. */
export function itemResult(
  now: Item | undefined,
  outcome: ItemOutcome,
  hiddenEvents: string[],
  storeStays: boolean,
): Result {
  const { item, actions } = outcome;
  const changes = [...resourceChanges(now, outcome, storeStays), ...changesMade(outcome).flatMap(changesOf)];
  const result = resultFor(item, { changes, note: noteOn(outcome, hiddenEvents), error: errorOf(outcome) });
  // A suffix comes from the uid that the API server has yet to give.
  const guessed =
    !now &&
    actions.some(({ id }) => id === 'bucket') &&
    'bucketName' in (item.status ?? {}) &&
    (item.status as JsonObject).bucketName;
  if (typeof guessed !== 'string' || guessed === nameOf(item)) return result;
  return JSON.parse(JSON.stringify(result).replaceAll(guessed, `${nameOf(item)}-<suffix>`)) as Result;
}

function sharingRisk(before: Sharing = {}, after: Sharing = {}): string | undefined {
  const beyond = (some: string[] = [], others: string[] = []): string[] =>
    some.filter((name) => !others.includes(name));
  const lost = beyond(before.namespaces, after.namespaces);
  const selectsOthers = before.namespaceSelector && !equal(before.namespaceSelector, after.namespaceSelector);
  const opened = beyond(after.allow, before.allow);
  const allowsCompliance = after.limits?.allowCompliance && !before.limits?.allowCompliance;
  return sentenceOf([
    lost.length > 0 &&
      `the keys and public access of namespace ${lost.join(', ')} are revoked${after.namespaceSelector ? ', unless the selector has it' : ''}`,
    selectsOthers && 'the keys and public access of any namespace that is no longer selected are revoked',
    before.allowAnonymous && !after.allowAnonymous && "other namespaces' public buckets become private",
    !before.allowAnonymous && after.allowAnonymous && 'other namespaces may make buckets public',
    allowsCompliance && 'other namespaces may lock objects so that not even root can delete them',
    opened.length > 0 && `other namespaces may set ${opened.join(', ')}`,
  ]);
}

export type Accepting = Pick<ObjectStoreSpec, 'acceptRisks'>;

/** One change for each risk that is newly accepted, or no longer. */
export function acceptanceChanges(
  { acceptRisks: before = [] }: Accepting,
  { acceptRisks: after = [] }: Accepting,
): Change[] {
  const field = 'acceptRisks[]';
  const accepted = [...new Set(after)].filter((risk) => !before.includes(risk));
  const withdrawn = [...new Set(before)].filter((risk) => !after.includes(risk));
  return [
    ...accepted.map((risk): Change => ({ action: 'create', field, after: risk, risk: describeRisk(risk) })),
    ...withdrawn.map((risk): Change => ({ action: 'delete', field, before: risk })),
  ];
}

/** A Tenant's `env` as a plan may show it. A secret that `others` does not have is marked, so that its change shows. */
function shownVariables(env: Variable[] | undefined, others?: Variable[]): Variable[] | undefined {
  return env?.map((variable) => {
    const { name, value } = variable;
    const shown = value && (looksSecret(name) ? '[redacted]' : withUrlsMasked(value));
    if (shown === value) return variable;
    const hasChanged = others?.some((other) => other.name === name && other.value !== value);
    return { name, value: hasChanged ? `${shown} (changed)` : shown };
  });
}

const FIELD_RISKS: Record<string, string> = {
  poolLifecycle: "a decommission moves a pool's objects away, and then stops its servers",
  endpoint: 'if another server answers there, Buckets wait for their data, and other items are made anew',
};

/** A Tenant's or store's own fields. Its items have results of their own. */
export function ownChanges(now: KubeObject | undefined, next: KubeObject): Change[] {
  const { pools, sharing } = (now?.spec ?? {}) as { pools?: unknown; sharing?: Sharing };
  const acceptances = acceptanceChanges(now?.spec ?? {}, next.spec ?? {});
  if (!now) return [{ action: 'create', field: 'resource' }, ...acceptances];
  if (next.metadata.deletionTimestamp) {
    const risks = [
      pools ? 'its servers stop, and their volumes stay' : undefined,
      sharing && "other namespaces' resources lose their store, and their keys stay live",
    ];
    return [defined({ action: 'delete', field: 'resource', risk: sentenceOf(risks) })];
  }
  const [before, after] = [now.spec, next.spec] as [JsonObject, JsonObject];
  const fields = Object.keys({ ...before, ...after }).filter(
    (field) => !LISTS.includes(field) && !equal(before[field], after[field]),
  );
  return fields.flatMap((field) => {
    if (field === 'acceptRisks') return acceptances;
    const movesAway =
      field === 'external' &&
      (before[field] as JsonObject | undefined)?.endpoint !== (after[field] as JsonObject | undefined)?.endpoint;
    const risk =
      field === 'sharing'
        ? sharingRisk(sharing, after.sharing as Sharing)
        : FIELD_RISKS[movesAway ? 'endpoint' : field];
    if (field === 'env') {
      const [was, is] = [before.env, after.env] as (Variable[] | undefined)[];
      return changesOf({ verb: 'update', id: field, before: shownVariables(was), after: shownVariables(is, was) });
    }
    return changesOf({ verb: 'update', id: field, before: before[field], after: after[field], risk });
  });
}
