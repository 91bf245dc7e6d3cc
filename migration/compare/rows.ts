import { createHash } from 'node:crypto';
import { checkedHistories, listedHistories, type History } from '../../objects/histories.ts';
import type { JournalEntry } from '../state/journal.ts';
import type { BucketPair } from '../bucket-pair.ts';
import { Spool } from '../../objects/spool.ts';
import { Cursor, type Version } from '../../objects/versions.ts';
import type { Outcome } from './finding.ts';

/** One key: at the source, at the destination, and in the journal. Versions are oldest first. */
export interface KeyRow {
  key: string;
  originals: Version[];
  present: Version[];
  entry?: JournalEntry;
  /** What the last round's work on this key came to. */
  outcome?: Outcome;
  /** A server's lists disagree about this key. */
  isInDoubt?: boolean;
  /** The key is a/b, and the source also has an object a. */
  isNested?: boolean;
  /** Likewise, at the destination. */
  isNestedThere?: boolean;
}

function atDestination({ name, destination, destinationCan: can }: BucketPair): AsyncGenerator<History> {
  if (!destination) return new Spool<History>().entries();
  return (can.isGeneric ? checkedHistories : listedHistories)({ name, objects: destination, can });
}

const isInShare = ({ share }: BucketPair, key: string): boolean =>
  !share || createHash('md5').update(key).digest().readUInt32BE() % share.of === share.index;

/** For the keys of one sorted list: whether each is a/b, after an object a. */
function nesting(): (key: string, isListed: boolean) => boolean {
  // Only the names that begin the present one need be kept.
  let beginnings: string[] = [];
  return (key, isListed) => {
    beginnings = beginnings.filter((name) => key.startsWith(name));
    const isNested = beginnings.some((name) => key.startsWith(`${name}/`) && key !== `${name}/`);
    if (isListed) beginnings.push(key);
    return isNested;
  };
}

/** Every key, by walking all the lists at once, so that none is held. */
export async function* rowsOf(pair: BucketPair, lastRound: Spool<Outcome>): AsyncGenerator<KeyRow> {
  const [source, destination, journal, outcomes] = await Promise.all([
    Cursor.over(checkedHistories({ name: pair.name, objects: pair.source, can: pair.sourceCan })),
    Cursor.over(atDestination(pair)),
    Cursor.over(pair.journal.entries()),
    Cursor.over(lastRound.entries()),
  ]);
  const [nestsHere, nestsThere] = [nesting(), nesting()];
  for (;;) {
    const key = Cursor.firstKey(source, destination, journal, outcomes);
    if (key === undefined) return;
    const [ours, theirs] = [await source.take(key), await destination.take(key)];
    const [entry, outcome] = [await journal.take(key), await outcomes.take(key)];
    const [isNested, isNestedThere] = [nestsHere(key, ours !== undefined), nestsThere(key, theirs !== undefined)];
    const [originals, present] = [ours?.versions ?? [], theirs?.versions ?? []];
    const isInDoubt = ours?.isInDoubt || theirs?.isInDoubt;
    if (isInShare(pair, key)) yield { key, originals, present, entry, outcome, isInDoubt, isNested, isNestedThere };
  }
}
