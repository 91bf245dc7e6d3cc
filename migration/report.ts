import type { Capabilities } from '../backends/contract/capabilities.ts';
import { printable } from '../text/terminal.ts';
import { counted } from '../schemas/values/counted.ts';
import type { BucketMove } from './bucket-move.ts';
import { labelOf } from './configuration/described.ts';
import { type MergedItem, isDue } from './configuration/merge.ts';
import { followsDeletions } from './bucket-pair.ts';
import { sizeOf } from '../objects/progress.ts';
import { WHY_UNSEEN } from '../objects/counts.ts';
import { isAccepted } from './losses.ts';

const AGES =
  'Each copy is a new object, so its age starts again: expiry and transitions count from the day of the copy.';

export const section = (title: string, lines: string[]): string[] =>
  lines.length > 0 ? [title, ...lines.map((line) => `  ${printable(line)}`)] : [];

/** The lines of one tally of each bucket, under the bucket's name. */
export const linesOf = (moves: BucketMove[], tally: 'conflicts' | 'stillLocked' | 'differing'): string[] =>
  moves.flatMap(({ pair, comparison }) => comparison[tally].lines().map((line) => `${pair.name}: ${line}`));

function changeOf(item: MergedItem): string {
  const what = item.follows.includes('disabled') && item.fields.disabled ? 'switched off' : item.follows.join(', ');
  return `${labelOf(item)}: ${item.isNew ? 'new' : what}`;
}

/** What has changed on both sides, and stays as the destination has it. */
export function conflictsIn(items: MergedItem[], moves: BucketMove[]): string[] {
  const ofItems = items
    .filter(({ clashes }) => clashes.length > 0)
    .map((item) =>
      item.isGone
        ? `${labelOf(item)} ${item.clashes.includes('user') ? 'is of a user that was deleted at the destination' : 'was deleted at the destination, and changed at the source'}`
        : item.clashes.includes('removal')
          ? `${labelOf(item)} was removed at the source, and still lets people in at the destination`
          : `${labelOf(item)} had its ${item.clashes.join(' and ')} changed on both sides`,
    );
  return [...ofItems, ...linesOf(moves, 'conflicts')];
}

const deletionsIn = ({ pair, comparison: { deleted } }: BucketMove): string[] =>
  deleted > 0 ? [`${pair.name}: ${counted(deleted, 'object')}`] : [];

export function whatIsToDo(
  items: MergedItem[],
  moves: BucketMove[],
  lost: string[],
  destination: Capabilities,
): string[] {
  const buckets = moves.map(
    ({ pair, comparison: { toSend, objects } }) =>
      `${pair.name}: ${toSend.objects} of ${counted(objects, 'object')}, ${sizeOf(toSend.bytes)}`,
  );
  const deleting = moves.filter(({ pair }) => followsDeletions(pair)).flatMap(deletionsIn);
  return [
    ...section('To set up:', items.filter(isDue).map(changeOf)),
    ...section('To copy:', buckets),
    ...section('To delete, as the source has:', deleting),
    ...(lost.length > 0 ? ['Cannot move:', ...lost] : ['Nothing was found that cannot move.']),
    ...(destination.keepsVersionIds ? [] : [AGES]),
  ];
}

export function whatStays(items: MergedItem[], moves: BucketMove[]): string[] {
  const ofItems = items
    .filter(({ isGone, stays, clashes }) => (isGone && clashes.length === 0) || stays.length > clashes.length)
    .map((item) => `${labelOf(item)}: ${item.isGone ? 'deleted' : item.stays.join(', ')}`);
  const ofObjects = moves.flatMap(({ pair, comparison }) =>
    Object.entries(comparison.changedThere)
      .filter(([, { count }]) => count > 0)
      .map(([how, tally]) => `${pair.name}: ${counted(tally.count, 'object')} ${how}: ${tally.lines().join(', ')}`),
  );
  return [
    ...section('Changed at the destination, and left so:', [...ofItems, ...ofObjects]),
    ...section('Changed on both sides, and left as the destination has it:', conflictsIn(items, moves)),
    ...section(
      'Still locked, though the source has shortened or removed the retention:',
      linesOf(moves, 'stillLocked'),
    ),
  ];
}

/** What a final run went on without, since that loss was accepted. */
export function whatWasNotSeen(moves: BucketMove[]): string[] {
  const lines = moves.flatMap(({ pair: { name, final, acceptLoss }, count }) => {
    if (!final || !count) return [];
    if (count.unlisted > 0) return isAccepted('unlisted', acceptLoss) ? [`${name}: ${count.words}`] : [];
    return count.unseen && isAccepted('uncounted', acceptLoss) ? [`${name}: ${WHY_UNSEEN[count.unseen]}`] : [];
  });
  return section('Not seen:', lines);
}

const TO_RULE_OUT_HIDDEN = {
  notCountedYet:
    "wait for 17 rounds of MinIO's scanner, by default a minute or more each, to rule out objects that it hides: pass --timeout 20m or more, or --accept-loss uncounted",
  neverCounted: 'need --accept-loss uncounted, since this MinIO does not count the objects that it hides',
};

export function proofOf({ pair, comparison, read }: BucketMove): string {
  const matching = comparison.matching === 1 ? '1 object matches' : `${comparison.matching} objects match`;
  return `${pair.name}: ${matching}, ${read} of them byte by byte; ${comparison.differing.count} differ`;
}

/** What a final run would ask of the source's count. */
export function whatIsInDoubt(moves: BucketMove[]): string[] {
  const higher = moves.flatMap(({ pair, count }) =>
    count?.isOld && count.unlisted > 0 ? [`wait for a new count of ${pair.name}: ${count.words}`] : [],
  );
  const unseen = moves.flatMap(({ pair, count }) =>
    count?.unseen && !isAccepted('uncounted', pair.acceptLoss) ? [TO_RULE_OUT_HIDDEN[count.unseen]] : [],
  );
  return [...higher, ...new Set(unseen)];
}

/** What a final run would still do. `unmarked`: the buckets whose owner marks wait for it. */
export function whatIsLeft(moves: BucketMove[], unmarked: string[]): string[] {
  const left = [
    'copy what is written at the source until then',
    ...moves
      .filter(({ pair }) => !followsDeletions(pair))
      .flatMap(deletionsIn)
      .map((what) => `delete, as the source has, in ${what}`),
    ...whatIsInDoubt(moves),
    ...(unmarked.length > 0 ? [`give their owner marks to ${unmarked.join(', ')}`] : []),
  ];
  return section(
    "This run is not final, so do not switch yet. Stop the apps' writes and add --final, which will:",
    left,
  );
}
