import type { BucketObjects, Headers } from '../../../backends/objects.ts';
import { digestOf } from '../../../engine/digest.ts';
import { defined } from '../../../schemas/json.ts';
import type { Attributes, Copy } from './journal.ts';
import { movesLocks, movesTags, type Version } from './pairs.ts';
import type { Side } from './proof.ts';
import type { Subject } from './recognise.ts';

/** What one copy is to be given. */
export interface Amendment {
  id?: string;
  tags?: Record<string, string>;
  retention?: string;
  isHeld?: boolean;
}

/** A retention that has run out is none. Servers keep its date to the second, or finer. */
export function locksIn(headers: Headers = {}): Attributes {
  const until = Date.parse(headers['x-amz-object-lock-retain-until-date'] ?? '');
  const date = until > Date.now() && new Date(Math.ceil(until / 1000) * 1000).toISOString();
  return {
    retention: date ? `${date} ${headers['x-amz-object-lock-mode']}` : undefined,
    hold: headers['x-amz-object-lock-legal-hold'] === 'ON' ? 'ON' : undefined,
  };
}

async function attributesOf(
  { pair, inspector }: Subject,
  side: Side,
  version: Version,
): Promise<[Attributes, tags: Record<string, string>]> {
  const tags = movesTags(pair) ? await inspector.tagsOf(side, version) : {};
  const locks = movesLocks(pair) ? locksIn(await inspector.headersOf(side, version)) : {};
  return [{ ...locks, tags: Object.keys(tags).length > 0 ? digestOf(tags) : undefined }, tags];
}

/** Whether a server would take it: it ends no sooner, and does not go from Compliance to Governance. */
function isAsStrict(retention: string | undefined, other: string | undefined): boolean {
  const [[until = '', mode], [otherUntil = '', otherMode]] = [retention?.split(' ') ?? [], other?.split(' ') ?? []];
  return until >= otherUntil && (mode === 'COMPLIANCE' || otherMode !== 'COMPLIANCE');
}

/** Whether its tags at the destination are not those that it was given. */
export async function wasRetagged(subject: Subject, { is, has, provedIn }: Copy): Promise<boolean> {
  if (!provedIn || !movesTags(subject.pair)) return false;
  const [{ tags }] = await attributesOf(subject, 'destination', is);
  return tags !== has?.tags;
}

/** Notes in `copy` what both sides agree on. What changed at the destination stays, and `clashes` if the source changed too. */
export async function compareAttributes(
  subject: Subject,
  original: Version,
  copy: Copy,
): Promise<{ amendment?: Amendment; clashes: string[] }> {
  const [[wanted, tags], [actual]] = await Promise.all([
    attributesOf(subject, 'source', original),
    attributesOf(subject, 'destination', copy.is),
  ]);
  const agreed = { ...copy.has };
  const [due, clashes]: [(keyof Attributes)[], string[]] = [[], []];
  for (const name of ['tags', 'retention', 'hold'] as const) {
    if (wanted[name] === actual[name]) agreed[name] = wanted[name];
    else if (wanted[name] === agreed[name]) continue;
    else if (name === 'retention') {
      if (!isAsStrict(actual[name], wanted[name])) (isAsStrict(wanted[name], actual[name]) ? due : clashes).push(name);
    } else (actual[name] === agreed[name] ? due : clashes).push(name);
  }
  copy.has = Object.keys(defined(agreed)).length > 0 ? agreed : undefined;
  copy.isDue = due.length + clashes.length > 0 || undefined;
  const amendment = {
    id: copy.is.id,
    tags: due.includes('tags') ? tags : undefined,
    retention: due.includes('retention') ? wanted.retention : undefined,
    isHeld: due.includes('hold') ? wanted.hold !== undefined : undefined,
  };
  return { amendment: due.length > 0 ? amendment : undefined, clashes };
}

export async function amend(objects: BucketObjects, key: string, amendment: Amendment): Promise<void> {
  const { id, tags, retention, isHeld } = amendment;
  const [until = '', mode = ''] = retention?.split(' ') ?? [];
  if (tags) await objects.setTags({ key, id }, tags);
  if (retention) await objects.setRetention({ key, id }, mode, until);
  if (isHeld !== undefined) await objects.setHold({ key, id }, isHeld);
}
