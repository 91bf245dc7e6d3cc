// `tenantry tier drain`: look, refuse or rewrite, and look again.
import { checkedHistories } from '../../objects/histories.ts';
import { sizeOf, type Amount } from '../../objects/progress.ts';
import type { Spool } from '../../objects/spool.ts';
import { Cursor } from '../../objects/versions.ts';
import { isForScanner } from '../../s3-documents/idle-rule.ts';
import { addTo, isOn, nothing, type Problem } from '../moved.ts';
import type { OpenTier } from '../open.ts';
import type { DrainFault } from './attempt.ts';
import { effectsOf, obstaclesTo, usableBytes, type Obstacle } from './obstacles.ts';
import { isInPlace } from './proof.ts';
import { Rewriter } from './rewriter.ts';
import { Run, type DrainOptions, type Staying } from './run.ts';
import { surveyBucket, type BucketSurvey } from './survey.ts';

/** What a drain has found before it writes anything. */
export interface Look {
  tier: string;
  store: string;
  /** Those with versions on the tier. */
  buckets: { name: string; onTier: Amount; toRewrite: Amount; toRelay: Amount }[];
  roomBytes: number;
  obstacles: Obstacle[];
  effects: string[];
}

export interface DrainReport extends Look {
  /** No list shows a version on the tier, no rule sends one there, and no proof failed. */
  isDone: boolean;
  rewritten: Amount;
  /** What is on the tier now. */
  left: Amount;
  staying: Staying[];
  /** What to know before the remote is given up, once the whole tier is drained. */
  notes: string[];
  stoppedBy?: Rewriter['stoppedBy'];
  problems: Spool<Problem<DrainFault>>;
}

/** Lists the bucket again: adds up what is left on the tier, and names each key whose history is not as it was. */
async function lookAgain({ tier }: Run, bucket: BucketSurvey, left: Amount, rewriter: Rewriter): Promise<void> {
  const [listed, planned] = await Promise.all([
    Cursor.over(checkedHistories({ ...bucket, isBrief: true })),
    Cursor.over(bucket.plan.entries()),
  ]);
  for (let key; (key = Cursor.firstKey(listed, planned)) !== undefined;) {
    const [history, plan] = [await listed.take(key), await planned.take(key)];
    for (const version of history?.versions ?? []) if (isOn(tier.name, version)) addTo(left, version.size);
    if (!history || !plan || isInPlace(plan, history)) continue;
    const message = `its versions have another order or date than before. Oldest first, they were ${plan.order.join(', ')}`;
    rewriter.noteDisorder({ bucket: bucket.name, key, cause: 'differs', message });
  }
}

/** Otherwise a rule that no read shows any more would send each version straight back. */
async function endRemovedRules({ tier, rules }: Run, { name, toRewrite }: BucketSurvey): Promise<void> {
  const { lifecycle } = tier.backend.settings;
  if (!rules.remembersRules || toRewrite.objects === 0) return;
  const current = await lifecycle?.read(name);
  if (!current?.some(isForScanner)) await lifecycle?.write(name, current);
}

async function notesOn({ name, api, backend }: OpenTier): Promise<string[]> {
  const count = (await api.sizes()).find((size) => size.name === name);
  const notes = [
    count &&
      count.bytes > 0 &&
      `The server's last scan still counted ${sizeOf(count.bytes)} on ${name}. Keep the remote until its next scans have counted none: tenantry status --usage shows that.`,
    backend.capabilities.hidesNestedObjects &&
      `${backend.capabilities.title} lists no a/b while there is an object a. If your apps write such names, read those once with the remote cut off, before you empty the remote.`,
  ];
  return notes.flatMap((note) => note || []);
}

export async function drainTier(
  tier: OpenTier,
  options: DrainOptions,
  onLook: (look: Look) => void,
): Promise<DrainReport> {
  const run = new Run(tier, options, await tier.api.rewriteRules());
  const surveys: BucketSurvey[] = [];
  for (const name of tier.buckets) surveys.push(await surveyBucket(run, name));
  const room = await tier.api.room();
  const holding = surveys.filter(({ onTier }) => onTier.objects > 0);
  const look: Look = {
    tier: tier.name,
    store: tier.store,
    buckets: holding.map(({ name, onTier, toRewrite, toRelay }) => ({ name, onTier, toRewrite, toRelay })),
    roomBytes: usableBytes(room),
    obstacles: obstaclesTo(run, surveys, room),
    effects: effectsOf(run, surveys),
  };
  onLook(look);

  const [rewriter, left] = [new Rewriter(run), nothing()];
  const mayWrite = !options.dryRun && look.obstacles.length === 0;
  for (const bucket of mayWrite ? surveys : []) await endRemovedRules(run, bucket);
  for (const bucket of surveys) {
    if (mayWrite && !rewriter.stoppedBy) await rewriter.drain(bucket);
    // The first list alone is not enough to say that nothing is left.
    if (mayWrite || holding.length === 0) await lookAgain(run, bucket, left, rewriter);
    else addTo(left, bucket.onTier.bytes, bucket.onTier.objects);
  }
  const { rewritten, problems, stoppedBy } = rewriter;
  const isDone = left.objects + problems.count + look.obstacles.length === 0;
  const notes = isDone && !options.buckets ? await notesOn(tier) : [];
  return { ...look, notes, staying: run.staying, isDone, rewritten, left, stoppedBy, problems };
}
