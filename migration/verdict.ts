// How a run ends. Each refusal names the flag that is most likely wanted.
import { existsSync } from 'node:fs';
import { counted } from '../schemas/values/counted.ts';
import { printable } from '../text/terminal.ts';
import { UserError } from '../failures/user-error.ts';
import { Losses, type Loss } from './losses.ts';
import type { Migration, MigrationOptions } from './migration.ts';
import { conflictsIn, section, whatIsLeft, whatStays, whatWasNotSeen, linesOf } from './report.ts';

const flagFor = (accepted: Loss[], more: Loss[]): string => `--accept-loss ${[...accepted, ...more].join(',')}`;

export const adviceFor = (accepted: Loss[], more: Loss[]): string =>
  `To go on without what cannot move, pass ${flagFor(accepted, more)}`;

const HINTS: Partial<Record<Loss, string>> = {
  unlisted:
    'If those were deleted, give the source longer to count with --timeout. Otherwise rename each object whose name is also a folder.',
  uncounted:
    "A whole count takes 17 rounds of MinIO's scanner, by default a minute or more each: give it that long with --timeout.",
};

/** A check gives the lines of its refusal, or no lines if all is well. */
type Check = (migration: Migration) => string[];

const unacceptedLosses: Check = ({ moves, context: { rules } }) => {
  const losses = new Losses();
  for (const { comparison } of moves) losses.addAll(comparison.losses);
  const unaccepted = losses.beyond(rules.acceptLoss);
  if (unaccepted.length === 0) return [];
  return [
    'Cannot move:',
    ...losses.lines(),
    ...unaccepted.flatMap((loss) => HINTS[loss] ?? []),
    adviceFor(rules.acceptLoss, unaccepted),
  ];
};

const differences: Check = ({ moves, context }) => {
  const lines = linesOf(moves, 'differing').map(printable);
  if (lines.length === 0) return [];
  const log = context.folder.pathOf('copy.log');
  const advice = [
    'The two sides differ.',
    moves.some(({ isStillWritten }) => isStillWritten) && 'Apps still write to the source: stop them, and add --final.',
    existsSync(log) && `Errors are in ${log}.`,
    'Run this again.',
  ];
  return [...lines, advice.filter(Boolean).join(' ')];
};

const lateWrites: Check = ({ moves, context: { rules } }) => {
  const names = moves.filter(({ isStillWritten }) => isStillWritten).map(({ pair }) => pair.name);
  if (!rules.final || names.length === 0) return [];
  return [`--final: apps wrote to ${names.join(', ')} at the source during this run: stop them, and run this again`];
};

const conflicts: Check = ({ items, moves, context: { rules } }) => {
  if (rules.acceptLoss.includes('conflicts')) return [];
  const flag = flagFor(rules.acceptLoss, ['conflicts']);
  if (conflictsIn(items, moves).length > 0)
    return [`Some changes at the source have not followed. Make those objects the same on both sides, or pass ${flag}`];
  if (!moves.some(({ changedTooEarly }) => changedTooEarly > 0)) return [];
  return [
    `Some copies were changed at the destination before the cut-over. To keep them so, pass ${flag}. ` +
      'To copy them again, delete them at the destination, and delete .state/<bucket>.objects in --out.',
  ];
};

const refusedUploads: Check = ({ moves }) => {
  const names = moves.filter(({ refusesUploads }) => refusesUploads).map(({ pair }) => pair.name);
  if (names.length === 0) return [];
  return [
    `--final: the destination refuses uploads to ${names.join(', ')} until its scanner has measured them for their quotas: run this again, or give it longer with --timeout`,
  ];
};

/** `newBuckets`: those that were made at the source during a final run. */
export function conclude(migration: Migration, { out, buckets }: MigrationOptions, newBuckets: string[]): void {
  const { items, moves, draft, unmarked, context } = migration;
  const { final, isWayBack } = context.rules;
  for (const line of [...whatStays(items, moves), ...whatWasNotSeen(moves)]) console.log(line);
  for (const check of [unacceptedLosses, differences, lateWrites, conflicts, refusedUploads]) {
    const lines = check(migration);
    if (lines.length > 0) throw new UserError(...lines);
  }
  if (!buckets && newBuckets.length > 0)
    throw new UserError(
      `--final: buckets were made at the source during this run: ${newBuckets.join(', ')}. Run this again.`,
    );
  const hasOthers = moves.some(({ comparison }) =>
    [comparison.conflicts, comparison.stillLocked, ...Object.values(comparison.changedThere)].some(
      ({ count }) => count > 0,
    ),
  );
  const changed = draft.keyMap.filter(({ isChanged }) => isChanged).length;
  const said = [
    `All ${hasOthers ? 'other ' : ''}objects ${final ? 'match' : 'that the source listed are copied'}.`,
    !isWayBack && `The manifests and Secrets are in ${out}.`,
    changed > 0 && `See key-map.csv there for ${counted(changed, 'new key')}.`,
  ];
  const waiting = [...new Set([...(draft.others ?? []), ...newBuckets])].filter(
    (name) => !context.state.buckets[name]?.wasCutOver,
  );
  const left = final
    ? section('Keep the source, since no final run has moved these buckets:', waiting)
    : whatIsLeft(moves, unmarked);
  console.log([said.filter(Boolean).join(' '), ...left].join('\n'));
}
