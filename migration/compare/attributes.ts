// Tags and locks, which can change on either side without making a new version.
import type { BucketObjects, Headers, Tags } from '../../backends/contract/objects.ts';
import { digestOf } from '../../schemas/values/digest.ts';
import { defined } from '../../schemas/values/json.ts';
import type { Amendment, LossCount } from './finding.ts';
import type { KeyHistory } from './key-history.ts';
import type { Attributes, Copy } from '../state/journal.ts';
import { movesLocks, movesTags } from '../bucket-pair.ts';
import type { BucketSide } from '../../objects/inspector.ts';
import { withoutDetails, type Version } from '../../objects/versions.ts';

export const digestOfTags = (tags: Tags): string | undefined =>
  Object.keys(tags).length > 0 ? digestOf(tags) : undefined;

/** An expired retention counts as none. Dates are rounded up to the second, since some servers keep no more. */
export async function locksOf(
  { inspector, key, pair }: KeyHistory,
  side: BucketSide,
  { id }: Version,
): Promise<Attributes> {
  if (!movesLocks(pair)) return {};
  const { retention, isHeld } = await inspector.on(side).locks({ key, id });
  const until = Date.parse(retention?.until ?? '');
  const date = until > Date.now() && new Date(Math.ceil(until / 1000) * 1000).toISOString();
  return { retention: date ? `${date} ${retention?.mode}` : undefined, hold: isHeld ? 'ON' : undefined };
}

/** Whether `retention` may replace `other`: it ends no sooner, and does not go from Compliance to Governance. */
function isAsStrict(retention: string | undefined, other: string | undefined): boolean {
  const [[until = '', mode], [otherUntil = '', otherMode]] = [retention?.split(' ') ?? [], other?.split(' ') ?? []];
  return until >= otherUntil && (mode === 'COMPLIANCE' || otherMode !== 'COMPLIANCE');
}

/** Whether someone has changed the copy's tags at the destination. */
export async function wasRetagged(
  { pair, inspector, isBareFolder }: KeyHistory,
  { is, has, provedIn }: Copy,
): Promise<boolean> {
  if (!provedIn || is.isMarker || isBareFolder || !movesTags(pair)) return false;
  return digestOfTags(await inspector.tagsOf('destination', is)) !== has?.tags;
}

/** A list shows no tags to a key that may not read them, so a change is believed only from the object itself. */
async function tagsAtSource({ pair, key, inspector }: KeyHistory, original: Version, agreed?: string): Promise<Tags> {
  const tags = await inspector.tagsOf('source', original);
  return original.tags && digestOfTags(tags) !== agreed ? pair.source.tags({ key, id: original.id }) : tags;
}

/** For an attribute that differs on the two sides, and has changed at the source. A retention is never shortened. */
function verdictOn(
  name: keyof Attributes,
  wanted?: string,
  actual?: string,
  agreed?: string,
): 'due' | 'clash' | 'stays' {
  if (name !== 'retention') return actual === agreed ? 'due' : 'clash';
  if (isAsStrict(actual, wanted)) return 'stays';
  return isAsStrict(wanted, actual) ? 'due' : 'clash';
}

interface Difference {
  amendment?: Amendment;
  /** The attributes that have changed on both sides. */
  clashes: string[];
  /** The source has shortened or removed the retention, and the copy keeps its own. */
  staysLocked?: boolean;
}

/**
 * Notes in `copy` what both sides agree on. What changed at the destination stays, and clashes if the source
 * changed too.
 */
async function compare(history: KeyHistory, original: Version, copy: Copy): Promise<Difference> {
  const agreed = { ...copy.has };
  const hasTags = movesTags(history.pair) && !history.isBareFolder;
  const tags = hasTags ? await tagsAtSource(history, original, agreed.tags) : undefined;
  const wanted = { ...(await locksOf(history, 'source', original)), tags: tags && digestOfTags(tags) };
  const names = [
    ...(hasTags ? ['tags'] : []),
    ...(movesLocks(history.pair) ? ['retention', 'hold'] : []),
  ] as (keyof Attributes)[];
  const changed = names.filter((name) => wanted[name] !== agreed[name]);
  if (changed.length === 0) return { clashes: [] };

  const actual = await locksOf(history, 'destination', copy.is);
  if (changed.includes('tags')) actual.tags = digestOfTags(await history.inspector.tagsOf('destination', copy.is));
  const found = { due: [] as string[], clash: [] as string[], stays: [] as string[] };
  for (const name of changed) {
    if (wanted[name] === actual[name]) agreed[name] = wanted[name];
    else found[verdictOn(name, wanted[name], actual[name], agreed[name])].push(name);
  }
  copy.has = Object.keys(defined(agreed)).length > 0 ? agreed : undefined;
  const amendment = {
    copy: withoutDetails(copy.is),
    tags: found.due.includes('tags') ? tags : undefined,
    retention: found.due.includes('retention') ? wanted.retention : undefined,
    isHeld: found.due.includes('hold') ? wanted.hold !== undefined : undefined,
  };
  const staysLocked = found.stays.length > 0 && !isAsStrict(wanted.retention, agreed.retention);
  return { amendment: found.due.length > 0 ? amendment : undefined, clashes: found.clash, staysLocked };
}

/** Whether the copy has lost tags, a hold or retention that it was given. */
async function wasWeakened(history: KeyHistory, copy: Copy): Promise<boolean> {
  const { tags, hold, retention } = copy.has ?? {};
  if (tags !== undefined && (await wasRetagged(history, copy))) return true;
  if (!movesLocks(history.pair) || (hold ?? retention) === undefined) return false;
  const actual = await locksOf(history, 'destination', copy.is);
  const isInForce = Date.parse(retention?.split(' ')[0] ?? '') > Date.now();
  return (hold !== undefined && !actual.hold) || (isInForce && !isAsStrict(actual.retention, retention));
}

interface Plan {
  /** A copy has lost tags or a lock at the destination. Only the run that cuts over looks for that. */
  wasWeakened?: boolean;
  staysLocked?: boolean;
  toAmend: Amendment[];
  losses: LossCount[];
  conflict?: string;
}

async function wouldLoseType({ pair, inspector }: KeyHistory, copy: Version, amendment: Amendment): Promise<boolean> {
  if (!pair.destinationCan.locksResetType || (amendment.retention ?? amendment.isHeld) === undefined) return false;
  return (await inspector.headersOf('destination', copy))['content-type'] !== 'application/octet-stream';
}

export async function planAmendments(history: KeyHistory): Promise<Plan> {
  const plan: Plan = { toAmend: [], losses: [] };
  // A Job's pod puts on no locks: its proof is not kept, and a lock cannot be undone.
  for (const copy of history.pair.share ? [] : history.copies) {
    const original = history.originalOf(copy);
    if (!original || original.isMarker || !history.isThere(copy)) continue;
    // An unproved copy may yet be deleted and sent again, with all later versions, so none of them is locked.
    if (!copy.provedIn) break;
    const { amendment, clashes, staysLocked } = await compare(history, original, copy);
    plan.staysLocked ||= staysLocked;
    if (history.pair.cutsOver && !amendment && clashes.length === 0)
      plan.wasWeakened ||= await wasWeakened(history, copy);
    if (amendment) plan.toAmend.push(amendment);
    if (amendment && (await wouldLoseType(history, copy.is, amendment)))
      plan.losses.push(['metadata', 'the content-type of newly locked objects', 1]);
    if (clashes.length > 0) plan.conflict = `had its ${clashes.join(' and ')} changed on both sides`;
  }
  return plan;
}

/** Where a lock that goes on later would damage the copy, it goes on with the upload. */
export async function lockHeadersOf(history: KeyHistory, original: Version): Promise<Headers | undefined> {
  if (!history.pair.destinationCan.locksResetType || original.isMarker) return undefined;
  const { retention, hold } = await locksOf(history, 'source', original);
  const [until, mode] = retention?.split(' ') ?? [];
  const headers = {
    'x-amz-object-lock-retain-until-date': until,
    'x-amz-object-lock-mode': mode,
    'x-amz-object-lock-legal-hold': hold,
  };
  return defined(headers) as Headers;
}

export async function amend(objects: BucketObjects, key: string, amendment: Amendment): Promise<void> {
  const { copy, tags, retention, isHeld } = amendment;
  const [name, [until = '', mode = '']] = [{ key, id: copy.id }, retention?.split(' ') ?? []];
  if (tags) await objects.setTags(name, tags);
  if (retention) await objects.setRetention(name, mode, until);
  if (isHeld !== undefined) await objects.setHold(name, isHeld);
}
