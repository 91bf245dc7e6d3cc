import { once } from 'node:events';
import { sizeOf, type Amount } from '../../objects/progress.ts';
import type { Spool } from '../../objects/spool.ts';
import { counted } from '../../schemas/values/counted.ts';
import { aligned, printable } from '../../text/terminal.ts';
import type { DrainReport, Look } from '../../tiers/drain/drain.ts';
import type { DrainOptions, Staying } from '../../tiers/drain/run.ts';
import type { Problem } from '../../tiers/moved.ts';
import type { VerifyReport } from '../../tiers/verify.ts';

const WHY_STOPPED = {
  proof:
    'Stopped: a rewrite could not be proved. Check each version that is named above, and find the cause before you drain again.',
  faults: 'Stopped: too many calls in a row failed. Once that is mended, run the drain again.',
};

const amountOf = ({ objects, bytes }: Amount): string => `${counted(objects, 'version')} (${sizeOf(bytes)})`;

const say = (line: string): void => console.log(printable(line));

/** There may be millions of lines, so they wait for whoever reads them. */
async function write(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, 'drain');
}

/** One object: `fields`, and last the list `name`. */
export async function printJson(fields: object, name: string, list: Spool<object>): Promise<void> {
  await write(`${JSON.stringify(fields, undefined, 2).slice(0, -'\n}'.length)},\n  "${name}": [`);
  let separator = '';
  for await (const entry of list.entries()) {
    await write(`${separator}\n    ${JSON.stringify(entry)}`);
    separator = ',';
  }
  await write(`${separator && '\n  '}]\n}\n`);
}

export const problemLine = ({ bucket, key, versionId, message }: Problem<string>): string =>
  printable(`${bucket}/${key}${versionId ? ` (version ${versionId})` : ''}: ${message}`);

async function printProblems(problems: Spool<Problem<string>>): Promise<void> {
  for await (const problem of problems.entries()) await write(`${problemLine(problem)}\n`);
}

export async function printVerification({ tier, onTier, readable, unasked, unreadable }: VerifyReport): Promise<void> {
  await printProblems(unreadable);
  if (unasked.objects > 0) say(`Not tried, because of the remote: ${amountOf(unasked)}.`);
  if (onTier.objects === 0) say(`No list shows a version on ${tier}.`);
  else if (unreadable.count === 0) say(`${tier} has ${amountOf(onTier)}, and each can be read.`);
  else
    say(
      `${tier} has ${amountOf(onTier)}: ${readable.objects} can be read, and ${unreadable.count} cannot, or could not be checked.`,
    );
}

function stayingLine({ bucket, message, example, lockedUntil, legalHolds, ...amount }: Staying): string {
  const locks = [
    lockedUntil && `the last retention ends at ${lockedUntil}`,
    legalHolds && `${legalHolds} under a legal hold`,
  ];
  return `Staying in ${bucket}: ${amountOf(amount)}, such as ${example}, because ${[message, ...locks.filter(Boolean)].join('; ')}.`;
}

export function printLook({ tier, buckets, roomBytes, obstacles, effects }: Look): void {
  if (buckets.length > 0) {
    const rows = buckets.map(({ name, onTier, toRewrite, toRelay }) => [
      name,
      ...[onTier, toRewrite, toRelay].map(amountOf),
    ]);
    console.log(aligned([['BUCKET', `ON ${tier}`, 'TO REWRITE', 'OF THOSE, RELAYED'], ...rows]).join('\n'));
    say(`The server has room for ${sizeOf(roomBytes)}.`);
  }
  for (const effect of effects) say(effect);
  for (const { message } of obstacles) say(`In the way: ${message}.`);
}

export async function printDrain(report: DrainReport, { dryRun, buckets }: DrainOptions): Promise<void> {
  const { tier, isDone, rewritten, left, staying, obstacles, problems, stoppedBy, unlisted } = report;
  await printProblems(problems);
  for (const line of staying.map(stayingLine)) say(line);
  if (rewritten.objects > 0) say(`Rewrote and proved ${amountOf(rewritten)}.`);
  if (stoppedBy) say(WHY_STOPPED[stoppedBy]);
  if (unlisted) return say(`Not done: what is left could not be listed (${unlisted}). Run the drain again.`);
  if (isDone && buckets) return say(`No list of these buckets shows a version on ${tier}.`);
  if (isDone) return [`No list shows a version on ${tier}.`, ...report.notes].forEach(say);
  if (dryRun) return say('This was a dry run, and nothing was changed.');
  if (obstacles.length > 0) return say('Refused, and nothing was changed.');
  if (left.objects === 0) return;
  const unexplained = staying.reduce((rest, { objects }) => rest - objects, left.objects - problems.count);
  const advice =
    unexplained > 0 && !stoppedBy
      ? ` The server moved ${unexplained} of them there meanwhile: run the drain again.`
      : '';
  say(`Not done: ${tier} still has ${amountOf(left)}.${advice}`);
}
