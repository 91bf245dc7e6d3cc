import type { Copy, Entry } from './journal.ts';
import {
  identityOf,
  STAMP_HEADER,
  stampOfRun,
  stampOfVersion,
  type BucketPair,
  type Version,
  mayBeStampOf,
} from './pairs.ts';
import type { Inspector } from './proof.ts';

/** One key, while it is compared. */
export interface Subject {
  pair: BucketPair;
  key: string;
  inspector: Inspector;
  originals: Version[];
}

export interface Recognised {
  copies: Copy[];
  /** A write that was given up on may arrive all the same, beside its repeat. */
  doubles: Version[];
}

/** What a version that bears the stamp of a whole run is a copy of. Undefined if an app may have made it from another copy. */
async function byContent(
  { pair, inspector, originals }: Subject,
  sent: Entry['sent'],
  candidates: Version[],
  version: Version,
): Promise<Pick<Copy, 'of'> | undefined> {
  for (const candidate of candidates)
    if (!candidate.isMarker && (await inspector.haveSameBytes(candidate, version))) return { of: candidate };
  // The source has changed since. Without a journal, only the times can tell that from an app's copy.
  const isOurs = sent ? sent.run === pair.run : (originals.at(-1)?.modifiedAt ?? 0) > version.modifiedAt;
  return isOurs ? {} : undefined;
}

/** Which of the versions that the journal lacks are copies of ours. `unknown` and `unsent` are oldest first. */
export async function recognise(
  subject: Subject,
  sent: Entry['sent'],
  unknown: Version[],
  unsent: Version[],
): Promise<Recognised> {
  const { pair, key, inspector } = subject;
  const found: Recognised = { copies: [], doubles: [] };
  if (!sent && pair.journal.exists) return found;
  const candidates = [...new Map([...(sent?.versions ?? []), ...unsent].map((one) => [identityOf(one), one])).values()];
  const byStamp = new Map(candidates.map((one) => [stampOfVersion(pair, key, one), one]));
  let next = 0;

  async function originOf(version: Version): Promise<Pick<Copy, 'of'> | 'double' | undefined> {
    if (version.isMarker) return candidates[next]?.isMarker ? { of: candidates[next] } : undefined;
    const stamp = (await inspector.headersOf('destination', version))?.[STAMP_HEADER] ?? '';
    const of = byStamp.get(stamp);
    if (of && of === found.copies.at(-1)?.of) return 'double';
    if (of && candidates.includes(of, next)) return { of };
    const mayBeOurs = sent ? stamp === stampOfRun(pair, sent.run) : mayBeStampOf(pair, key, stamp);
    return mayBeOurs ? byContent(subject, sent, candidates.slice(next), version) : undefined;
  }

  for (const version of unknown) {
    const origin = await originOf(version);
    if (!origin) break;
    if (origin === 'double') found.doubles.push(version);
    else found.copies.push({ ...origin, is: version });
    if (origin !== 'double' && origin.of) next = candidates.indexOf(origin.of, next) + 1;
  }
  return found;
}
